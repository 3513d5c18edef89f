"""Timing that the benchmarks share. Machines are noisy, so results are ratios within one run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median

TAGWEAVE = [sys.executable, "-m", "tagweave"]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time of `work`."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def run(command: Sequence[object], **options) -> tuple[float, float]:
    """Run a command that must succeed. Returns its wall seconds, and the peak GiB of its largest process."""
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return time.perf_counter() - started, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def print_ratio(title: str, ours: float, peer: float, peer_name: str) -> None:
    print(f"{title}: {ours:.3g} s; {peer_name}: {peer:.3g} s; {peer / ours:.1f} times as fast", flush=True)
