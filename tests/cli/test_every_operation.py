"""Every operation's example, saved as files and run as a command."""

import json

import pytest

from as_typed import as_text, flag, saved
from examples import example
from vivoseg.batch.records import plain
from vivoseg.cli.main import main
from vivoseg.core.arguments import as_list
from vivoseg.core.catalog import catalog


@pytest.mark.parametrize("name", catalog())
def test_the_command_agrees_with_the_function(name, tmp_path):
    operation = catalog()[name].load()
    inputs, options = example(name, tmp_path)
    many = operation.input and operation.input.many
    if many and len(inputs) == 1:
        inputs = as_list(operation.input, inputs[0])
    stems = [f"case{number}x" for number in range(len(inputs))]
    command = [name, *(saved(each, tmp_path / "in" / stem) for each, stem in zip(inputs, stems, strict=True))]
    command += [flag(*item) for item in as_text(operation, options, stems, tmp_path).items()]
    output = tmp_path / "out"
    assert main([*map(str, command), "--output", str(output)]) == 0

    returned = operation(*([inputs] if many else inputs), **options)
    (record,) = output.glob("*_run.json")
    entry = json.loads(record.read_text())["operations"][name]
    made = {key for key, value in operation.named_results(returned).items() if value is not None}
    assert entry["results"].keys() - {"timepoints"} == made
    assert all((output / file).exists() for file in entry["results"].values())
    for column, value in plain(operation.findings(returned).summary).items():
        if isinstance(value, int | float) and not column.endswith(("seconds", "_s")):
            assert entry["summary"][column] == pytest.approx(value, rel=1e-4, abs=1e-9), column
    figures = [key for key in made if operation.results[key].kind == "figure"]
    assert (output / "report.html").read_text("utf-8").count("<img") >= len(figures)
