import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from worker_jobs import misbehave, process_id

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}


def outcomes(results):
    return [result.reason if isinstance(result, ItemError) else result for result in results]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_crash_or_a_refusal_costs_one_item(batch):
    with WorkerPool(2) as pool:
        results = pool.map(misbehave, [1, "crash", 2, "refuse", *range(50)], batch)
        assert outcomes(results) == [2, "crashed", 4, "unreadable", *range(0, 100, 2)]


def test_a_hang_costs_one_item():
    with WorkerPool(1, timeout=0.5) as pool:
        assert outcomes(pool.map(misbehave, [1, "hang", 2], batch=3)) == [2, "timed out", 4]


def test_a_fault_is_raised_and_the_pool_stays_usable():
    with WorkerPool(1) as pool:
        with pytest.raises(KeyError, match="a fault in the function"):
            list(pool.map(misbehave, [1, "fault"]))
        assert list(pool.map(misbehave, [4])) == [8]


def test_a_worker_killed_from_outside_costs_nothing():
    with WorkerPool(1) as pool:
        [worker] = pool.map(process_id, [None])
        os.kill(worker, signal.SIGKILL)
        assert list(pool.map(misbehave, [1, 2])) == [2, 4]


def test_heavy_items_are_read_only_a_little_ahead():
    numbers = itertools.count()
    with WorkerPool(1) as pool:
        assert next(pool.map(misbehave, numbers, batch=100, weigh=lambda item: 100)) == 0
    assert next(numbers) < 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_unguarded_script_runs_and_its_hung_worker_dies_with_it(tmp_path):
    script, note = tmp_path / "script.py", tmp_path / "worker"
    script.write_text(
        "from tagweave.execution.pool import WorkerPool\n"
        "from worker_jobs import announce_and_hang\n"
        f"list(WorkerPool(timeout=None).map(announce_and_hang, [{str(note)!r}]))\n"
    )
    with subprocess.Popen([sys.executable, script], env=ENVIRONMENT) as parent:
        try:
            eventually(lambda: note.exists() and note.read_text())
        finally:
            parent.kill()
    program = Path("/proc", note.read_text(), "exe")  # A dead process has none, even before it is reaped.
    eventually(lambda: not program.exists())
