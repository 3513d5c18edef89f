import io
import os
import stat
from pathlib import Path

import polars as pl
import pytest
from builders import picture, write, write_tree
from PIL import Image

from tagweave import Project
from tagweave.files import cache_folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.open(io.BytesIO(large := picture(1, (256, 192)))).resize((128, 96)).save(small := io.BytesIO(), "PNG")
    write_tree("photos", {"large.jpg": large, "small.png": small.getvalue(), "other.jpg": picture(2)})
    return Path(os.environ["TAGWEAVE_SHARED_VECTORS"])


@pytest.fixture
def tag(tiny_encoder):
    def run():
        with Project.temporary() as project:
            project.tag("photos", names="heron", encoder=tiny_encoder, vectors=True, output="tags.csv")
        return Path("tags.csv").read_bytes()

    return run


def test_a_warm_cache_gives_the_same_and_holds_no_thumbnail(cache, tag, tiny_encoder, monkeypatch):
    cold = tag()
    assert pl.read_csv(cold)["duplicate_group"].n_unique() == 2
    monkeypatch.setattr("tagweave.features.embedding.load_encoder", None)
    assert tag() == cold
    Project("work").add("photos", encoder=tiny_encoder)
    plain, kept = (pl.read_parquet(list(folder.rglob("*.parquet"))) for folder in (Path("work/vectors"), cache))
    for signature, encrypted in plain.join(kept, on="sha256").select("signature", "signature_right").rows():
        assert sum(a == b for a, b in zip(signature, encrypted, strict=True)) < 20  # Chance gives 2.5 of 652.
    assert kept.height == 2


@pytest.mark.parametrize("share", [0, 0.5, 0.9999])
def test_a_cut_shard_is_made_again(cache, tag, share):
    expected = tag()
    for shard in (shards := list(cache.rglob("*.parquet"))):
        os.truncate(shard, int(share * shard.stat().st_size))
    assert tag() == expected
    assert pl.read_parquet(shards).height == 2  # The third picture is a smaller copy.


def test_a_cache_that_cannot_be_written_costs_only_time(cache, tag, monkeypatch):
    expected = tag()
    monkeypatch.setenv("TAGWEAVE_SHARED_VECTORS", str(write("a-file", b"") / "vectors"))
    assert tag() == expected


def test_an_old_cache_loses_its_thumbnails_and_becomes_private(cache, tiny_encoder):
    old = write(cache / "siglip2-75de2d55ec2d0b4e-fast/0f968806d2bec07a1891483b.parquet", b"thumbnails")
    foreign = write(cache / "notes/0f968806d2bec07a1891483b.parquet", b"mine")
    cache.chmod(0o755)
    Project().add("photos", encoder=tiny_encoder)
    assert (old.exists(), foreign.exists(), stat.S_IMODE(cache.stat().st_mode)) == (False, True, 0o700)


@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o775, 0o700), (0o555, 0o500), (0o1777, 0o1777)])
def test_the_cache_is_its_owners_alone(tmp_path, monkeypatch, before, after):
    monkeypatch.setenv("TAGWEAVE_CACHE", str(named := tmp_path / "cache"))
    if before:
        named.mkdir()
        named.chmod(before)
    assert cache_folder().stat().st_mode & 0o077 == 0
    assert stat.S_IMODE(named.stat().st_mode) == after
