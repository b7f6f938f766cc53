"""An option's name means one thing, in whichever operation it appears."""

import json
from collections import defaultdict

import pytest

from vivoseg.batch.settings import batch_options, settings_for
from vivoseg.cli.main import overview
from vivoseg.core.catalog import GROUPS, catalog

OPERATIONS = {name: entry.load() for name, entry in catalog().items()}
USES = defaultdict(dict)
for _name, _operation in OPERATIONS.items():
    for _option in (batch_options(_operation) | _operation.options).values():
        USES[_option.name][_name] = _option

# Where an operation may differ from the others that have the option, and in what.
EXCEPTIONS = {
    # Each names its own methods and presets.
    "method": {"*": "default"},
    "methods": {"*": "kind label default"},
    "preset": {"*": "label default"},
    # The same component, given as a channel's number and not as a mask.
    **{name: {"analyze-niche": "kind label"} for name in ("osteoblast", "bone", "vessel", "others")},
    # Its channels always have presets, whose fixed thresholds would miss what has faded.
    "automatic": {"analyze-niche": "label default"},
    # Baatz and Schäpe's weight, and NumPy's word for a size.
    "shape": {"make-phantom": "kind label default"},
    # A phantom's default depends on its kind.
    "cnr": {"make-phantom": "default"},
    "profile": {"make-phantom": "label default"},
    # The paper's three folds; a network is trained once unless asked otherwise.
    "folds": {"*": "default"},
    # Read by the batch, and handed on as a table.
    "samples": {"*": "kind"},
    "minutes": {"compare-models": "label"},
    # Cross-validation keeps groups apart, and statistics compare them.
    "group": dict.fromkeys(("agreement", "compare-groups"), "label"),
    "control": {"train-classifier": "label"},
    # A grey image, and a folder of masks.
    "reference": {"compare-images": "kind label", "rank-methods": "kind label", "tune": "label"},
    "roi": {"tune": "label"},
    # The name of the operation already says that its value is a threshold.
    "value": {"threshold": "kind label", "compare-groups": "label"},
    # Its dialog offers three sources of the ventricle, as alternatives.
    "model": {"ejection-fraction": "label"},
    "masks": {"ejection-fraction": "label"},
    # Optional here, and the label says what for.
    "labels": dict.fromkeys(("classify", "train-classifier"), "label"),
    "lines": {"validate": "label"},
    "manual": {"validate": "label"},
}
ASPECTS = {
    "kind": lambda option: option.kind,
    "unit": lambda option: option.option.length,
    "label": lambda option: option.label,
    "default": lambda option: option.default,
}


@pytest.mark.parametrize("aspect", ASPECTS)
def test_a_shared_option_is_alike_everywhere(aspect):
    differing = {}
    for name, uses in USES.items():
        excepted = EXCEPTIONS.get(name, {})
        found = {
            operation: ASPECTS[aspect](option)
            for operation, option in uses.items()
            if aspect not in excepted.get(operation, excepted.get("*", ""))
        }
        if len(set(found.values())) > 1:
            differing[name] = found
    assert not differing


def test_no_exception_is_left_over():
    for name, excepted in EXCEPTIONS.items():
        assert len(USES[name]) > 1 and excepted.keys() - {"*"} <= USES[name].keys(), name


def test_a_switch_for_a_result_has_that_results_name():
    for operation in OPERATIONS.values():
        for option in operation.options.values():
            if option.label.startswith("Also give"):
                assert option.name in operation.results, (operation.name, option.name)


def test_a_stored_record_is_read_under_the_present_names(tmp_path):
    entry = {"parameters": {"prune": 3.0, "keep_largest": 2}}
    record = {"format": "vivoseg-run", "format_version": 1, "operations": {"refine-mask": entry}}
    (path := tmp_path / "a_run.json").write_text(json.dumps(record), encoding="utf-8")
    options = settings_for(OPERATIONS["refine-mask"], {"params": path}).options
    assert (options["prune_length"], options["keep_largest"]) == (3, 2)


def test_the_help_has_each_groups_main_commands_first():
    sections = {title: rest for title, *rest in map(str.splitlines, overview().split("\n\n")[1:-1])}
    assert list(sections) == ["Getting started", *GROUPS]
    for group, main in GROUPS.items():
        listed = [line.split()[0] for line in sections[group] if line[2] != " "]
        assert tuple(listed[: len(main)]) == main
