"""Whatever is cut short in the cache is made again, and a cache that cannot be written only costs time."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tagweave.features.background import background_vectors
from tagweave.features.encoder import checkpoint, embed_texts, resolve_encoder, text_tower
from tagweave.features.encoder.cpu import converted, prepared
from tagweave.features.encoder.cpu.encoder import CpuEncoder
from tagweave.files import cache_folder


@pytest.fixture
def results(tiny_encoder, framed):
    def run():
        checkpoint._digest.cache_clear()
        spec = replace(resolve_encoder(tiny_encoder), mode="fast")
        return spec.revision, embed_texts(spec, ["a kite"]).tolist(), CpuEncoder(spec).encode(framed(spec)).tolist()

    return run


def test_each_file_that_is_cut_or_missing_is_made_again(results, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    expected = results()
    files = [path for path in cache_folder().rglob("*") if path.is_file() and path.name != "lock"]
    assert sorted(path.relative_to(tmp_path).parts[0] for path in files) == ["digests", "encoders", "encoders", "texts"]
    for path in files:
        whole = path.read_bytes()
        for size in 0, len(whole) - 4, None:
            path.unlink()
            if size is not None:
                path.write_bytes(whole[:size])
            assert results() == expected
            assert path.read_bytes() == whole
    monkeypatch.setattr(prepared, "_measure", None)
    monkeypatch.setattr(prepared, "quantise", None)
    monkeypatch.setattr(text_tower, "_tower", None)
    assert results() == expected


def test_a_cache_that_cannot_be_written_gives_the_same_results(results, tmp_path, monkeypatch):
    expected = results()
    (tmp_path / "file").touch()
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path / "file" / "cache"))
    np.testing.assert_equal(results(), expected)


def test_a_converted_encoder_outlasts_a_cut_file_and_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    spec, core, made = resolve_encoder("facebook/dinov2-small"), converted.openvino.Core(), []
    expected = converted.converted(core, spec).vectors
    whole = max((cache_folder() / "encoders" / spec.key).glob("openvino-*"), key=lambda path: path.stat().st_mtime)

    def convert(spec, folder):  # A real one takes seconds.
        made.append(shutil.copytree(whole, folder, dirs_exist_ok=True))

    monkeypatch.setattr(converted, "_convert_in_worker", convert)
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    converted.converted(core, spec)
    for name in "model.xml", "model.bin", "example.npz":
        os.truncate(file := next(tmp_path.rglob(name)), 99)
        assert np.array_equal(converted.converted(core, spec).vectors, expected)
        assert file.stat().st_size > 99
    monkeypatch.setenv("TAGWEAVE_CACHE", str(file / "cache"))
    assert np.array_equal(converted.converted(core, spec).vectors, expected)
    assert len(made) == 5
    assert not made[-1].exists()  # It was only for this process.


def test_the_default_encoder_needs_no_measuring(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    monkeypatch.setattr(prepared, "_measure", None)
    monkeypatch.setattr(text_tower, "_tower", None)
    assert prepared.prepared_siglip(spec := resolve_encoder(), None).vectors.shape == (2, 768)
    assert background_vectors(spec).shape[1] == 768
