"""Starting or joining a Ray cluster, with Ray's own contact with the outside turned off."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

from tagweave.errors import InputError


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Use the cluster at `address`, or a new one on this machine for "local". A caller's own connection is kept."""
    if find_spec("ray") is None:
        raise InputError('--ray needs Ray. Install tagweave with the extra "ray": pip install ".[ray]" in its folder.')
    with private_ray(loopback=address == "local"):
        import ray

        if ray.is_initialized():
            yield
            return
        try:
            ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_ray(loopback: bool) -> Iterator[None]:
    """Nodes started in this block report no usage and, with `loopback`, listen on this machine alone."""
    settings = {"RAY_USAGE_STATS_ENABLED": "0"}
    if loopback:  # Given no token, Ray would save one in the user's home folder.
        settings |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    # With the dashboard and the reports off, Ray's API server has one job left: asking the cloud providers'
    # metadata addresses where it runs. No setting stops that, so the server is not started.
    with (
        patch.dict(os.environ, settings),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", not loopback),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield
