"""Functions for worker processes, which can import only what lies on the path."""

import ctypes
import os
import signal
from pathlib import Path

from tagweave.errors import ItemError


def misbehave(item):
    """Double a number, or go wrong in the way that a word names."""
    if item == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if item == "hang":
        ctypes.PyDLL(None).sleep(600)  # Keeps the interpreter's lock, as a stuck decoder may.
    if item == "refuse":
        raise ItemError("unreadable", "on purpose")
    if item == "fault":
        raise KeyError("a fault in the function")
    os.write(1, b"noise on stdout\n")
    return item * 2


def process_id(item):
    return os.getpid()


def announce_and_hang(path):
    Path(path).write_text(str(os.getpid()))
    misbehave("hang")
