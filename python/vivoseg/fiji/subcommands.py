"""`vivoseg fiji`: the menus, the update site, the bundled Fiji and headless macros."""

import argparse
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from vivoseg.cli.arguments import Parser
from vivoseg.core.errors import UsageError, VivosegError

_say = functools.partial(print, flush=True)


def _add_menus(parser: Parser, arguments: Sequence[str]) -> None:
    """Put the menus and example macros into a Fiji, to be run by this Python."""
    parser.add_argument("fiji", type=Path, metavar="FIJI_APP", help="Fiji's folder.")
    folder = parser.parse(arguments).fiji
    from vivoseg.fiji import doctor, shipped, site
    from vivoseg.jvm.locate import checked_fiji

    fiji = checked_fiji(folder)
    for copy in site.add_menus(shipped.all_files(), fiji):
        print(f"A file that differed from ours is kept as {copy}.")
    print(f"Added the menus to {fiji}. Restart Fiji, and look under Plugins > VivoSeg.")
    if (python := doctor.menu_python(fiji)) != sys.executable:
        print(f"Your menus still run {python}. For this Python, give Set Up the path {sys.executable}.")


def _install(parser: Parser, arguments: Sequence[str]) -> None:
    """Fetch a pinned Fiji for headless runs, or adopt one that you have."""
    parser.add_argument(
        "--from", dest="existing", type=Path, metavar="FIJI_APP", help="Adopt this Fiji. It is not changed."
    )
    parser.add_argument(
        "--repository", metavar="URL|DIR", help="A Maven repository to use in place of the public ones."
    )
    chosen = parser.parse(arguments)
    from vivoseg.jvm.bundle import install
    from vivoseg.jvm.locate import FIJI_VARIABLE

    fiji = install(chosen.existing, chosen.repository, _say)
    print(f"The Fiji in {fiji} is ready for --engine fiji and for run-macro.")
    if (other := os.environ.get(FIJI_VARIABLE)) and Path(other) != fiji:
        print(f"While {FIJI_VARIABLE} is set, {other} is used in its place.")


def _run_macro(parser: Parser, arguments: Sequence[str]) -> None:
    """Run a macro headless with VivoSeg's commands. The status is 1 if a step fails."""
    parser.add_argument("macro", type=Path, metavar="FILE.ijm")
    parser.add_argument(
        "--args",
        nargs=argparse.REMAINDER,
        default=[],
        help="All that follows, joined by spaces, is what getArgument() returns.",
    )
    chosen = parser.parse_args(arguments)
    from vivoseg.fiji.macro_run import run_macro
    from vivoseg.jvm.locate import find_fiji

    run_macro(chosen.macro, " ".join(chosen.args), find_fiji())


def _build_site(parser: Parser, arguments: Sequence[str]) -> None:
    """Write an ImageJ update site, and add the release to the history."""
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--history",
        type=Path,
        metavar="FILE",
        help="Default: fiji_update_site/history.json in a checkout, and otherwise DIR/history.json.",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--draft", action="store_true", help="Leave the history as it is. Never publish this.")
    mode.add_argument("--frozen", action="store_true", help="Fail unless this is the last recorded release.")
    chosen = parser.parse_args(arguments)
    from vivoseg.fiji import pins, shipped, site
    from vivoseg.jvm.locate import read_record, write_record

    if root := shipped.checkout():
        pins.check_pins(root)
    history = chosen.history or (root / "fiji_update_site" if root else chosen.output) / "history.json"
    files = shipped.all_files()
    recorded = read_record(history).get("releases", [])
    releases = site.with_release(recorded, files)
    is_new, version = releases != recorded, releases[-1]["version"]
    if is_new and chosen.frozen:
        raise VivosegError(
            f"These files are not the last release in {history}. Build without --frozen first."
        )
    site.write_site(files, releases, chosen.output)
    print(f"Wrote the update site of VivoSeg {version} to {chosen.output} ({len(files)} files).")
    if is_new and not chosen.draft:
        write_record(history, {"releases": releases})
        print(f"Added the release to {history}. Keep that file: the next release needs it.")
        if any(release["version"] == version for release in recorded):
            print(f"{version} was built before. If that was published, raise the version: menus compare it.")


def _pin(parser: Parser, arguments: Sequence[str]) -> None:
    """Pin the versions that Set Up installs, from pyproject.toml (for maintainers)."""
    parser.parse(arguments)
    from vivoseg.fiji import pins, shipped

    if (root := shipped.checkout()) is None:
        raise UsageError("Pinning works on a checkout of the source, installed with --editable.")
    pins.pin(root, _say)


_COMMANDS = {
    "add-menus": _add_menus,
    "install": _install,
    "run-macro": _run_macro,
    "build-site": _build_site,
    "pin": _pin,
}


def main(arguments: Sequence[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help"):
        print("usage: vivoseg fiji COMMAND [--help]\n")
        for name, command in _COMMANDS.items():
            print(f"  {name:<12}{command.__doc__}")
        return 0 if arguments else 2
    if name not in _COMMANDS:
        raise UsageError(f"There is no command 'fiji {name}'. Choose from {', '.join(_COMMANDS)}.")
    _COMMANDS[name](Parser(f"fiji {name}", _COMMANDS[name].__doc__ or ""), rest)
    return 0
