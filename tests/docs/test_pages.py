import re

import PIL.Image
import pytest
import yaml

import vivoseg
from manual_pages import CHECKOUT, PAGES, code_spans, prose
from vivoseg.fiji.reference import reference_page


def targets(path):
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(path)) if "://" not in target]


def anchors(path):
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_named_files_exist(page):
    for target in targets(PAGES[page]):
        name, _, anchor = target.partition("#")
        path = PAGES[page].parent / name if name else PAGES[page]
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target
    for span in code_spans(page):
        if re.fullmatch(r"(benchmarks|macros|tests|training|jython_scripts|fiji_update_site)/\S*", span):
            assert (CHECKOUT / span).exists() or span.startswith("macros/VivoSeg"), span


def test_the_readme_leads_to_every_page():
    linked = {CHECKOUT / target.partition("#")[0] for target in targets(PAGES["README"])}
    assert set(PAGES.values()) - linked == {PAGES["README"]}


def test_every_picture_opens_and_is_shown():
    shown = {path.parent / target for path in PAGES.values() for target in targets(path)}
    for path in (CHECKOUT / "docs" / "images").iterdir():
        assert path in shown
        with PIL.Image.open(path) as picture:
            picture.load()


def test_the_reference_is_up_to_date():
    is_current = PAGES["reference"].read_text(encoding="utf-8") == reference_page()
    assert is_current, "run: python -m vivoseg.fiji.scripts"


def test_the_citation_and_the_changelog_have_this_version():
    citation = yaml.safe_load((CHECKOUT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == vivoseg.__version__
    assert f"\n## {vivoseg.__version__}\n" in (CHECKOUT / "CHANGELOG.md").read_text(encoding="utf-8")
