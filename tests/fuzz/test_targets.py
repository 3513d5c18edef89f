"""Keeps the fuzz targets working, on their seeds and a few fixed mutations."""

import random

import pytest
from fuzz.run import TARGETS, load


@pytest.mark.parametrize("name", TARGETS)
def test_target_passes_its_own_checks(name):
    target, rng = load(name), random.Random(0)
    seeds = target.seeds()
    assert seeds
    for seed in seeds:
        target.check(seed)
    for _ in range(100):
        data = bytearray(rng.choice(seeds))
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(8)] = rng.randbytes(rng.randrange(8))
        target.check(bytes(data))
