"""The entry point. Listing the commands loads none of them."""

import difflib
import gc
import importlib
import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from itertools import groupby

import vivoseg
from vivoseg.cli.console import prepare_streams
from vivoseg.core.catalog import catalog
from vivoseg.core.errors import Cancelled, UsageError, one_line

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
# Commands that are no operations: the module whose `main(arguments)` runs each, and its summary.
COMMANDS = {
    "demo": ("vivoseg.cli.demo", "Run a workflow on a simulated image: vessels, niche, echo, lung or larva."),
    "doctor": ("vivoseg.fiji.doctor_command", "Report what is installed, and what to do next."),
    "fiji": (
        "vivoseg.fiji.subcommands",
        "Add the menus to a Fiji, install a Fiji, run a macro, build the site.",
    ),
}


def overview() -> str:
    sections = [("Getting started", {name: summary for name, (_, summary) in COMMANDS.items()})]
    sections += [
        (group, {entry.name: entry.summary for entry in entries})
        for group, entries in groupby(catalog().values(), lambda entry: entry.group)
    ]
    wrapper = textwrap.TextWrapper(max(shutil.get_terminal_size((130, 0)).columns - 1, 60))
    wrapper.subsequent_indent = " " * 24
    lines = ["usage: vivoseg OPERATION INPUT... --output DIR [--option VALUE]"]
    for title, commands in sections:
        lines += ["", title, *(wrapper.fill(f"  {name:<22}{summary}") for name, summary in commands.items())]
    return "\n".join([*lines, "", "vivoseg OPERATION --help lists an operation's options."])


def main(arguments: Sequence[str]) -> int:
    """Run a command. The status is 0 if all is done, 1 if some input failed, and 2 for wrong usage."""
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"vivoseg {vivoseg.__version__}" if name == "--version" else overview())
        return 0 if arguments else 2
    name = name.replace("_", "-")
    try:
        if name in COMMANDS:
            return importlib.import_module(COMMANDS[name][0]).main(rest)
        if name not in catalog():
            similar = difflib.get_close_matches(name, [*catalog(), *COMMANDS], 1)
            hint = f"Did you mean {similar[0]}?" if similar else "vivoseg --help lists them."
            raise UsageError(f"There is no command {name!r}. {hint}")
        from vivoseg.cli.operations import run_operation

        return run_operation(catalog()[name].load(), rest)
    except (KeyboardInterrupt, Cancelled):
        print("Stopped.", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("VIVOSEG_TRACEBACK"):
            raise
        print(f"Error: {one_line(error)}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def run() -> None:
    prepare_streams()
    # Searching the libraries' objects for garbage, as they load and at exit, takes a fifth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main(sys.argv[1:])
    if "torch" not in sys.modules:  # Its Triton would print a page about the objects that are left.
        gc.freeze()
    sys.exit(status)
