"""Each page's examples are run in their order, on tiny simulated files. Macros are in tests/fiji."""

import ast
import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest

import vivoseg
from manual_files import make_files
from manual_pages import CHECKOUT, PAGES, code_spans, examples, words
from vivoseg.batch.settings import settings_for
from vivoseg.cli.arguments import Parser
from vivoseg.cli.main import main
from vivoseg.cli.operations import parser_for
from vivoseg.core.catalog import catalog

# An example that holds one of these is only parsed.
NOT_RUN = {
    "pip ": "It installs or downloads packages, as .ci/run does.",
    "pytest": "It is these tests.",
    "python benchmarks/": "Timings stay out of the tests.",
    "python training/": "It trains for ten minutes.",
    "vivoseg fiji ": "It needs the network or changes a Fiji. tests/fiji and tests/jvm use local ones.",
    "--scheduler": "It needs a cluster. tests/batch/test_cluster.py starts one.",
    "SLURMCluster": "It needs SLURM.",
}
OTHER_COMMANDS = ("demo", "fiji install", "fiji run-macro", "fiji build-site")
# Added to a command that holds the key, to keep it short.
_TINY_NETWORK = "--width 4 --depth 1"
SHORTENED = {
    "make-phantom --kind marrow": "--shape 8,64,64",
    "make-phantom --profile": "--shape 16,64,64",
    "make-phantom --kind tubes": "--shape 96,32",
    "vivoseg train ": f"{_TINY_NETWORK} --epochs 1",
    "vivoseg train outlined": "--epochs 12 --learning-rate 0.03",
    "vivoseg compare-models": f"{_TINY_NETWORK} --epochs 1 --folds 2",
    "--watch": "--stop-after 0.3",
}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_a_pages_examples_work(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_files(page)
    names = {"__name__": __name__}
    for language, text in examples(page):
        assert language in ("sh", "python", "javascript", "json", "csv", "text"), f"Nothing checks {language}"
        runs = not any(mark in text for mark in NOT_RUN)
        if language == "sh" and runs:
            program, *arguments = words(text)
            assert program == "vivoseg", f"Say in NOT_RUN why this is not run: {text}"
            arguments += [word for mark, more in SHORTENED.items() if mark in text for word in more.split()]
            assert main(arguments) == 0, f"{text}\n{capsys.readouterr().err}"
        elif language == "sh":
            for command in text.split("&&"):
                check_command(words(command))
        elif language == "python" and runs:
            exec(text, names)
        elif language == "python":
            check_python(text)
        elif language == "csv":
            Path("example.csv").write_text(text, encoding="utf-8")
            assert len(vivoseg.read_table("example.csv")) == len(text.splitlines()) - 1
        elif language == "json" and "operation" in (content := json.loads(text)):
            Path("example.json").write_text(text, encoding="utf-8")
            settings_for(catalog()[content["operation"]].load(), {"params": "example.json"})
    if "run" in names:
        assert not names["run"].failed
    if "clip" in names:
        assert np.asarray(names["clip"](np.arange(12).reshape(3, 4), highest=5)).max() == 5


@pytest.mark.parametrize("page", PAGES)
def test_commands_within_sentences_are_valid(page):
    for span in code_spans(page):
        if re.match(r"(\S*/)?vivoseg |python ", span):
            check_command(words(span))
        elif span.split()[0] in catalog() and " --" in span:
            assert flags_in(span) <= flags_of(span.split()[0]), span
        elif span.startswith("--"):
            assert flags_in(span) <= set().union(*map(flags_of, [*catalog(), *OTHER_COMMANDS])), span


def test_the_checks_notice_a_stale_example():
    for command in ("vivoseg segment-vesels", "vivoseg tubeness --sigmas 2", "vivoseg fiji install --form a"):
        with pytest.raises((AssertionError, vivoseg.VivosegError)):
            check_command(words(command))
    with pytest.raises(vivoseg.VivosegError):
        check_python('vivoseg.run_batch("tubeness", "raw", "results", sheduler=address)')


class AboutToParse(BaseException):
    """Ends a command before it does anything, and hands over its parser and arguments."""


def parser_of(arguments):
    """A command's real parser, and the arguments that it would get."""
    name, *rest = arguments
    if name in catalog():
        return parser_for(catalog()[name].load()), rest

    def stop(parser, given):
        raise AboutToParse(parser, given)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(AboutToParse) as stopped:
        for method in ("parse", "parse_args"):
            patch.setattr(Parser, method, stop)
        main(arguments)
        raise AssertionError(f"There is no command {' '.join(arguments)}")
    return stopped.value.args


def check_command(command):
    """Parse a command without running it. Of other programs, check the files that they name here."""
    program, *arguments = command
    for word in arguments:
        if re.match(r"(benchmarks|training|tests)/", word):
            assert (CHECKOUT / word).exists(), word
    if Path(program).name != "vivoseg" or "--help" in arguments:
        return
    parser, rest = parser_of(arguments)
    # A sentence may name a command without its arguments.
    given = vars(parser.parse_args(rest)) if rest else {}
    for key, option in catalog()[arguments[0]].load().options.items() if arguments[0] in catalog() else ():
        if given.get(key) is not None:
            option.checked(given[key])


@functools.cache
def flags_of(command):
    return flags_in(parser_of(command.split())[0].format_help())


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def check_python(text):
    for call in ast.walk(ast.parse(text)):
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "vivoseg.run_batch":
            typed = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
            settings_for(catalog()[call.args[0].value].load(), typed)
