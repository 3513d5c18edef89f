"""The way to a Ray cluster, for work that would otherwise run on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner


@contextmanager
def open_runner(ray_address: str | None, shared_folder: Path) -> Iterator["RayRunner | None"]:
    """None without an address. Every node must see `shared_folder`."""
    if ray_address is None:
        yield None
        return
    from tagweave.execution.cluster import connected

    with connected(ray_address):
        from tagweave.execution.ray_runner import RayRunner

        yield RayRunner(shared_folder)
