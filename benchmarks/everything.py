"""Every operation through Python, the command line and a Fiji macro, beside its fastest peer.

    python benchmarks/everything.py --cache DIR --prepare     simulates the inputs, and compiles the loops
    python benchmarks/everything.py --cache DIR [OPERATION...] [--front-ends python]

Each has a small input and one ten times as large, whose sizes and content follow from the seed. The cases
and their peers are in cases/. Macros, and Fiji as a peer, need VIVOSEG_FIJI.
"""

import argparse
import gc
import math
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path

from cases import WORKFLOW, Case, Order, all_cases
from front_ends import Fiji, Trial
from timing import header, row
from vivoseg.core.catalog import catalog
from vivoseg.core.resources import limits

FRONT_ENDS = {"python": "Python", "command": "Command", "fiji": "Macro"}
WARM_UP, SMALL, LARGE = 0.1, 1, 10
MOST_GROWTH = 11
_ENOUGH_SECONDS, _LONG_SECONDS, _MOST_RUNS = 0.6, 2.0, 9
_OVERHEADS_LISTED = 8
_METHOD = """
Seed {seed}, {threads} threads. Times are in seconds, for the small / the large input. Every side is warmed
up on a third input, and short runs count with the best of several. Python goes from pixels in memory to
pixels and tables in memory. A command also starts, reads, draws the figures and the report, and writes. A
macro is timed around `run(...)` in a warm headless Fiji, from open images to open results. Growth is
Python's, for ten times the size. A peer that would take over {patience:g} s on the large input, or is not
among the fastest, runs on the small one only, and the table has a dash."""


@dataclass
class Outcome:
    """Lists hold the small input's value, and the large one's if there is one."""

    case: Case
    inputs: list[str]
    sizes: list[int]
    seconds: dict[str, list[float]] = field(default_factory=dict)
    gigabytes: list[float | None] = field(default_factory=list)
    peers: dict[str, list[float]] = field(default_factory=dict)

    @property
    def growth(self) -> float:
        """Scaled, where the sizes could not be exactly one to ten."""
        (small, large), (few, many) = self.seconds["python"], self.sizes
        return large / small * LARGE * few / many

    def against_best_peer(self) -> Iterator[tuple[str, float, float]]:
        """For each size, the fastest peer, its seconds and ours."""
        for at, ours in enumerate(self.seconds["python"]):
            if timed := {name: own[at] for name, own in self.peers.items() if len(own) > at}:
                yield min(timed, key=timed.__getitem__), min(timed.values()), ours


def best_of(run: Callable[[], float]) -> float:
    gc.collect()
    times = [run()]
    # A first run also pays for memory that the system has never handed out.
    while len(times) < _MOST_RUNS and sum(times) < (_ENOUGH_SECONDS if times[2:] else _LONG_SECONDS):
        times.append(run())
    return min(times)


def quickest(*rounds: list[float]) -> list[float]:
    return [min(times) for times in zip_longest(*rounds, fillvalue=math.inf)]


def trials_of(case: Case, given: argparse.Namespace, scratch: Path) -> list[Trial]:
    trials = []
    for size in (WARM_UP, SMALL, LARGE):
        (folder := scratch / f"size{size}").mkdir()
        call = case.make(Order(size * given.scale, given.seed, folder, given.cache))
        call.peers = [peer for peer in call.peers if os.environ.get("VIVOSEG_FIJI") or not peer.needs_fiji]
        trials.append(Trial(case.operation, call, folder))
    return trials


def time_peers(trials: list[Trial], patience: float) -> dict[str, list[float]]:
    found = {}
    warm_ups, smalls, larges = (trial.call.peers for trial in trials)
    for warm_up, small in zip(warm_ups, smalls, strict=True):
        if not warm_up.times_itself:
            warm_up.seconds()
        found[small.name] = [small.seconds() if small.times_itself else best_of(small.seconds)]
    near_the_best = 2 * min((own[0] for own in found.values()), default=0)
    for large in larges:
        if not large.times_itself and found[large.name][0] <= min(patience / LARGE, near_the_best):
            found[large.name].append(best_of(large.seconds))
    return found


def measured(case: Case, trials: list[Trial], given: argparse.Namespace, fiji: Fiji | None) -> Outcome:
    warm_up, small, large = trials
    calls = (small.call, large.call)
    outcome = Outcome(case, [call.description for call in calls], [call.size for call in calls])
    warm_up.python()
    # In turns, since a machine's speed drifts.
    for _ in range(given.rounds):
        ours = [best_of(small.python), best_of(large.python)]
        outcome.seconds["python"] = quickest(ours, outcome.seconds.get("python", []))
        for name, theirs in time_peers(trials, given.patience).items():
            outcome.peers[name] = quickest(theirs, outcome.peers.get(name, []))
    if "command" in given.front_ends and not case.variant:
        first, second = small.command(), large.command()
        # A command that had to compile a loop shows by taking longer on the smaller input.
        outcome.seconds["command"] = [small.command() if first > 1.2 * second else first, second]
        outcome.gigabytes = [small.gigabytes, large.gigabytes]
    if fiji and not case.variant:
        warm_up.macro(fiji)
        outcome.seconds["fiji"] = [best_of(partial(trial.macro, fiji)) for trial in (small, large)]
        fiji.clear()
    return outcome


def both(values: list) -> str:
    cells = [
        f"{value:.3g}" if isinstance(value, float) and value < 100 else f"{value:.0f}" for value in values
    ]
    return " / ".join([*cells, "–"][:2]) if cells else ""


def print_row(outcome: Outcome) -> None:
    best = list(outcome.against_best_peer())
    row(
        outcome.case.title,
        " / ".join(outcome.inputs),
        *(both(outcome.seconds.get(name, [])) for name in FRONT_ENDS),
        both(outcome.gigabytes),
        outcome.growth,
        "; ".join(f"{name} {both(own)}" for name, own in sorted(outcome.peers.items(), key=lambda p: p[1])),
        both([theirs / ours for _, theirs, ours in best]),
    )


def print_table(title: str, columns: tuple[str, ...], rows: list[tuple]) -> None:
    print(f"\n## {title}")
    if not rows:
        print("\nNone.")
        return
    header(*columns)
    for cells in rows:
        row(*cells)


def print_gaps(outcomes: list[Outcome]) -> None:
    misses = sorted(
        (theirs / ours, each.case.target, each.case.title, size, peer, theirs, ours)
        for each in outcomes
        for size, (peer, theirs, ours) in zip(("small", "large"), each.against_best_peer(), strict=False)
        if theirs / ours < each.case.target
    )
    columns = ("Times as fast", "Target", "Operation", "Input", "Peer", "Its seconds", "Ours")
    print_table("Slower than the best peer", columns, [miss for miss in misses if miss[0] < 1])
    print_table(f"Workflows under {WORKFLOW:g} ×", columns, [miss for miss in misses if miss[0] >= 1])
    steep = sorted(((e.growth, e.case.title) for e in outcomes if e.growth > MOST_GROWTH), reverse=True)
    print_table(f"Growth over {MOST_GROWTH} ×", ("Growth", "Operation"), steep)
    for name in ("command", "fiji"):
        extras = [
            (
                [a - b for a, b in zip(each.seconds[name], each.seconds["python"], strict=True)],
                each.case.title,
            )
            for each in outcomes
            if name in each.seconds
        ]
        extras.sort(key=lambda extra: -max(extra[0]))
        if extras:
            rows = [(title, *seconds) for seconds, title in extras[:_OVERHEADS_LISTED]]
            print_table(
                f"{FRONT_ENDS[name]}: most seconds beyond Python", ("Operation", "Small", "Large"), rows
            )
    described = [(each.case.title, each.case.make.__doc__) for each in outcomes]
    print_table("What is compared", ("Operation", "Peers and baselines"), described)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("operations", nargs="*", metavar="OPERATION", help="default: all")
    add("--front-ends", nargs="+", choices=FRONT_ENDS, default=[*FRONT_ENDS], help="Python always runs")
    add("--seed", type=int, default=1)
    add("--scale", type=float, default=1.0, help="multiplies every size, down to the least that works")
    add("--rounds", type=int, default=2, help="how often Python and the peers take turns")
    add("--patience", type=float, default=12.0, help="the seconds that a peer may take on the large input")
    add("--cache", type=Path, help="a folder that keeps the simulated inputs; delete it to make them anew")
    add("--prepare", action="store_true", help="fill the cache, run each command once, and time nothing")
    given = parser.parse_args()
    if unknown := set(given.operations) - catalog().keys():
        parser.error(f"there is no operation {', '.join(sorted(unknown))}")
    if "fiji" in given.front_ends and not given.prepare and not os.environ.get("VIVOSEG_FIJI"):
        parser.error("macros need VIVOSEG_FIJI; or give --front-ends python command")
    return given


def chosen_cases(names: list[str]) -> list[Case]:
    cases = all_cases()
    if uncovered := catalog().keys() ^ {case.operation for case in cases if not case.variant}:
        sys.exit(f"Each operation needs a case in benchmarks/cases, and only those: {sorted(uncovered)}")
    return [case for name in names or catalog() for case in cases if case.operation == name]


def main() -> None:
    given, outcomes, failed = arguments(), [], []
    cases = chosen_cases(given.operations)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        given.cache, fiji = given.cache or folder / "cache", None
        if not given.prepare:
            if "fiji" in given.front_ends:
                fiji = stack.enter_context(Fiji(folder))
                fiji.clear()  # Waits until it has started, so that it takes no time from the first case.
            print(_METHOD.format(threads=limits().threads, **vars(given)))
            titles = ("Command's peak GB", "Growth", "Peers", "Times as fast as the best")
            header("Operation", "Input", *FRONT_ENDS.values(), *titles)
        for case in cases:
            try:
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    trials = trials_of(case, given, Path(scratch))
                    if given.prepare:
                        (trials[0].python if case.variant else trials[0].command)()
                        print("Prepared", case.title, flush=True)
                    else:
                        outcomes.append(measured(case, trials, given, fiji))
                        print_row(outcomes[-1])
            except Exception:  # One broken case must not cost the others' minutes.
                traceback.print_exc()
                failed.append(case.title)
    if outcomes:
        print_gaps(outcomes)
    if failed:
        sys.exit(f"These failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
