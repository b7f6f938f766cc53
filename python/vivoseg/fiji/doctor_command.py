"""`vivoseg doctor`."""

from collections.abc import Sequence

from vivoseg.cli.arguments import Parser


def main(arguments: Sequence[str]) -> int:
    """The status is 1 only if VivoSeg itself cannot work."""
    Parser("doctor", "Report what is installed, and what to do next.").parse(arguments)
    from vivoseg.fiji.doctor import examine

    checks = list(examine())
    for check in checks:
        print(f"{check.subject + ':':<15}{check.found}")
    steps = dict.fromkeys(check.advice for check in checks if check.advice)
    print("\nWhat to do next:" if steps else "\nAll is in order.")
    for step in steps:
        print(f"- {step}")
    return int(any(check.broken for check in checks))
