import re

import pytest

from manual_files import make_files
from manual_pages import PAGES, examples

MACROS = {page: [text for language, text in examples(page) if language == "javascript"] for page in PAGES}


@pytest.mark.parametrize("page", [page for page, macros in MACROS.items() if macros])
def test_a_pages_macros_run_one_after_another(headless, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_files(page)
    text = "".join(MACROS[page])
    macro = text.replace("/data/", f"{tmp_path.as_posix()}/")
    assert headless.macro(f'{macro}return "reached the end";') == "reached the end"
    for name in re.findall(r'saveAs\("\w+", "/data/([^"]+)"\)', text):
        assert (tmp_path / name).stat().st_size
