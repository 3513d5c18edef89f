"""Whatever is cut short in the cache is made again, and a cache that cannot be written only costs time."""

import shutil

import numpy as np
import pytest

from tagweave.features.encoder import checkpoint, embed_texts, resolve_encoder, text_tower
from tagweave.features.encoder.cpu import converted
from tagweave.features.encoder.cpu.encoder import CpuEncoder
from tagweave.files import cache_folder


@pytest.fixture
def results(tiny_encoder, framed):
    def run():
        checkpoint._digest.cache_clear()
        spec = resolve_encoder(tiny_encoder)
        return spec.revision, embed_texts(spec, ["a kite"]).tolist(), CpuEncoder(spec).encode(framed(spec)).tolist()

    return run


@pytest.fixture
def conversions(results, tiny_encoder, monkeypatch):
    """A real one takes seconds, so these are copies of the one in the usual cache."""
    spec, made = resolve_encoder(tiny_encoder), []
    whole = converted.converted(converted.openvino.Core(), spec, None).folder

    def convert(spec, weight_bits, folder):
        made.append(shutil.copytree(whole, folder, dirs_exist_ok=True))

    monkeypatch.setattr(converted, "_convert_in_worker", convert)
    return made


def test_each_file_that_is_cut_or_missing_is_made_again(results, conversions, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    expected = results()
    files = [path for path in cache_folder().rglob("*") if path.is_file() and path.name != "lock"]
    assert len(files) == 5
    for path in files:
        whole = path.read_bytes()
        for size in 0, len(whole) - 4, None:
            path.unlink()
            if size is not None:
                path.write_bytes(whole[:size])
            assert results() == expected
            assert path.read_bytes() == whole
    conversions.clear()
    monkeypatch.setattr(text_tower, "_tower", None)
    assert (results(), conversions) == (expected, [])


def test_a_cache_that_cannot_be_written_gives_the_same_results(results, conversions, tmp_path, monkeypatch):
    expected = results()
    (tmp_path / "file").touch()
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path / "file" / "cache"))
    np.testing.assert_equal(results(), expected)
    assert [folder.exists() for folder in conversions] == [False]
