"""Buckets and scattered rows, against the same work in one piece."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tagweave import Project
from tagweave.execution import scattering, shuffling
from tagweave.execution.scattering import StoredRows, scattered
from tagweave.execution.shuffling import Shuffler


@pytest.mark.parametrize("seed", range(8))
def test_buckets_join_sort_and_number_as_one_table_does(seed, tmp_path):
    random = np.random.default_rng(seed)
    left, right = (pl.DataFrame({"key": random.zipf(1.5, random.integers(60)) % 99}).with_row_index(n) for n in "ab")
    shuffler = Shuffler(int(random.integers(2, 7)), tmp_path)
    joined = shuffler.sliced(left.lazy()).join(shuffler.sliced(right.lazy()), "key", "left").ordered("key", "a", "b")
    expected = left.join(right, "key", "left").sort("key", "a", "b").with_row_index()
    assert_frame_equal(pl.concat(joined.numbered("index")), expected)
    rows = shuffler.sliced(left.lazy()).with_rows()
    assert all(one.equals(two.sort("row")) for one, two in zip(rows, rows.by("key").home(), strict=True))


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (101, 2, 3)])
def test_scattered_rows_end_up_in_their_places(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(scattering, "_BYTES_A_BLOCK", 200)
    random = np.random.default_rng(0)
    expected, order = random.random(shape, np.float32), random.permutation(shape[0])
    with scattered(tmp_path / "a.npy", shape, np.float32, fill=-1) as put:
        for ids in np.array_split(order[7:], 5):
            put(ids, expected[ids])
    expected[order[:7]] = -1
    assert np.array_equal(StoredRows(tmp_path / "a.npy")[order], expected[order])


def test_a_workspace_and_its_exports_do_not_depend_on_the_buckets(fitted, crawl, tiny_encoder, monkeypatch):
    choices = [{}, {"per": "capture"}, {"per": "year"}, {"top": 5, "tagged": "birds"}, {"rank": "boats"}]
    choices += [{"where": "p_boats > 0.5", "unique": True}]
    expected = [fitted.table(**choice) for choice in choices]
    fitted.export("whole.csv")
    monkeypatch.setattr(shuffling, "BYTES_A_BUCKET", 20_000)
    (other := Project("other")).add(crawl, encoder=tiny_encoder)
    other.label("train.csv")
    for choice, table in zip(choices, expected, strict=True):
        assert_frame_equal(other.table(**choice), table)
    other.export("buckets.csv")
    assert_frame_equal(pl.read_csv("buckets.csv"), pl.read_csv("whole.csv"))
    assert not list(other.path.rglob(".partial-*"))
