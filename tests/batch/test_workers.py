import multiprocessing
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import vivoseg
from vivoseg.batch import workers
from vivoseg.batch.job import run_batch


@pytest.fixture
def many(image):
    for number in range(30):
        image(f"in/fish{number}x.tif", number % 19 + 1)


def test_a_few_small_inputs_start_no_process(image):
    for name in "abcd":
        image(f"in/{name}.tif")
    children = []
    run_batch(
        "threshold", "in", "out", on_outcome=lambda _: children.extend(multiprocessing.active_children())
    )
    assert not children


def test_processes_give_the_same_results_even_if_one_is_killed(many, column, monkeypatch):
    with vivoseg.limited(threads=1):
        run_batch("threshold", "in/*.tif", "alone")
    monkeypatch.setattr(workers, "_MANY_TASKS", 2)
    killed = []

    def kill_one(_):
        if not killed:
            killed.append(multiprocessing.active_children()[0])
            killed[0].kill()

    with vivoseg.limited(threads=2):
        assert not run_batch("threshold", "in/*.tif", "out", on_outcome=kill_one).failed
    assert Path("out/summary.csv").read_bytes() == Path("alone/summary.csv").read_bytes()
    assert not multiprocessing.active_children()


def test_workers_die_with_their_parent_and_the_run_continues(many, column):
    # The script has no guard for __main__, as users' scripts have none.
    Path("script.py").write_text(
        "import time, vivoseg\n"
        "from vivoseg.batch import job, workers\n"
        "workers._MANY_TASKS = 2\n"
        "def hang(outcome): print(outcome.stem, flush=True); time.sleep(60)\n"
        "with vivoseg.limited(threads=2): job.run_batch('threshold', 'in/*.tif', 'out', on_outcome=hang)\n"
    )
    with psutil.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True) as parent:
        finished = parent.stdout.readline().strip()
        children = parent.children(recursive=True)
        parent.kill()
    assert len(children) >= 2
    deadline = time.monotonic() + 20
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    result = run_batch("threshold", "in/*.tif", "out")
    assert [outcome.stem for outcome in result.outcomes if outcome.skipped] == [finished]
    assert list(column("error").values()) == [None] * 30
    assert not list(Path("out/.vivoseg").glob("partial-*"))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
