"""Joining a Ray cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from tagweave.errors import InputError


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Use the cluster at `address`. A caller's own connection is kept."""
    # Ray would start a cluster, whose head asks the cloud providers' metadata addresses where it runs.
    # No setting stops that.
    if address == "local":
        raise InputError(
            "--ray takes the address of a running cluster. On one machine leave it out: a plain run uses every core. "
            "Or start a cluster with `ray start --head`, and give --ray auto."
        )
    if find_spec("ray") is None:
        raise InputError('--ray needs Ray. Install it with: pip install "tagweave[ray]"')
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()
