"""The manual's pages, and the examples in them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]}
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    language: str
    text: str


def examples(page):
    """The fenced blocks in order. An untagged one is shell, where each command is an example."""
    found = []
    for language, text in _FENCED.findall(PAGES[page].read_text(encoding="utf-8")):
        language = language or "sh"
        parts = text.replace("\\\n", " ").splitlines() if language == "sh" else [text]
        found += [Example(language, part) for part in parts if language != "sh" or words(part)]
    return found


def prose(path):
    return _FENCED.sub("", path.read_text(encoding="utf-8"))


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(PAGES[page]))]


def words(command):
    return shlex.split(command, comments=True)
