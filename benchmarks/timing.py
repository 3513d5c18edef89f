"""Timing that the benchmarks share. Machines are noisy, so results are ratios within one run."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import median

import psutil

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
    """Run a command that must succeed. Returns its wall seconds, and the peak GiB of it and its children together."""
    started, sizes = time.perf_counter(), []
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, **options) as process:
        threading.Thread(target=_watch_memory, args=(psutil.Process(process.pid), sizes), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    largest_process = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, max([largest_process, *sizes]) / 2**30


def _watch_memory(process: psutil.Process, sizes: list[int]) -> None:
    while process.is_running():
        with suppress(psutil.Error):
            sizes.append(sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.25)


def print_ratio(title: str, ours: float, peer: float, peer_name: str) -> None:
    print(f"{title}: {ours:.3g} s; {peer_name}: {peer:.3g} s; {peer / ours:.1f} times as fast", flush=True)
