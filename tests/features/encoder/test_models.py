"""Each encoder against transformers."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from tagweave.errors import InputError
from tagweave.features.encoder import embed_texts, load_encoder, resolve_encoder, text_tower
from tagweave.features.encoder.framing import framing_for
from tagweave.features.encoder.pytorch.gpu import GpuEncoder
from tagweave.features.encoder.siglip.tower import Tower
from tagweave.features.encoder.sizes import framings


def cosines(ours, theirs):
    assert ours.shape == theirs.shape
    return np.sum(ours * theirs, axis=-1)


@pytest.fixture(scope="module")
def siglip():
    return resolve_encoder()


@pytest.fixture(scope="module")
def exact(siglip, expected_views):
    return expected_views(siglip, side=5, starts=(0, 3, 6, 9))


@pytest.fixture(scope="module")
def encoder(siglip):
    return load_encoder(siglip)


def test_the_full_network_gives_the_vectors_and_windows_of_transformers(siglip, framed, exact):
    ours = GpuEncoder(replace(siglip, mode="full"), "cpu", batch_size=4).encode(framed(siglip))
    assert cosines(ours, exact).min() > 0.99999


def test_the_default_stays_close_to_full_precision(siglip, encoder, framed, exact):
    agreement = cosines(encoder.encode(framed(siglip)), exact)
    assert siglip.mode == "lean"
    assert agreement[:, 0].min() > 0.97
    assert agreement[:, 1:].mean() > 0.95


def test_the_default_in_float16_agrees_with_the_cpu(siglip, encoder, framed):
    pixels = framed(siglip)[1:2]
    assert cosines(GpuEncoder(siglip, "cpu", batch_size=1).encode(pixels), encoder.encode(pixels))[0, 0] > 0.98


def test_a_vector_does_not_depend_on_its_batch(siglip, encoder, framed):
    pixels = framed(siglip)
    together = encoder.encode(pixels)
    assert np.array_equal(encoder.encode(pixels[::-1])[::-1], together)
    assert np.array_equal(encoder.encode(pixels[2:3]), together[2:3])


def test_names_find_their_pictures(siglip, encoder, framed):
    names = embed_texts(siglip, ["a rocket", "eine Katze", "a brick wall", "a horse"])
    assert (encoder.encode(framed(siglip))[:, 0] @ names.T).argmax(1).tolist() == [0, 1, 2, 3]


def test_texts_get_the_vectors_of_transformers(siglip, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    texts, folder = ["A Photo of a DOG.", "自行车", "very " * 100 + "long"], siglip.checkpoint().folder
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
    ids = tokenizer([each.lower() for each in texts], **options).input_ids
    with torch.no_grad():
        expected = transformers.SiglipTextModel.from_pretrained(folder)(ids).pooler_output
    np.testing.assert_allclose(embed_texts(siglip, texts), torch.nn.functional.normalize(expected), atol=1e-5)


def test_small_pictures_get_fewer_tokens_and_nearly_the_same_vectors(siglip, encoder, photos):
    own, small = framings(siglip)
    assert [framing_for(size, [own, small]).size for size in ((160, 90), (90, 161))] == [(160, 160), (224, 224)]
    assert framings(replace(siglip, mode="fast")) == [own]
    thumbnails = [photo.resize((120, 90)) for photo in photos]
    full, lean = (np.stack([framing.apply(photo) for photo in thumbnails]) for framing in (own, small))
    assert cosines(ours := encoder.encode(lean), encoder.encode(full))[:, 0].min() > 0.9
    assert cosines(GpuEncoder(siglip, "cpu", batch_size=1).encode(lean[:1]), ours[:1])[0, 0] > 0.97


@pytest.mark.parametrize("grid", [10, 11, 12])
def test_a_coarser_grid_keeps_the_positions_of_the_scratch_tokens(siglip, grid):
    tower = Tower(siglip.checkpoint())
    own, coarse = tower.positions(14), tower.positions(grid)
    assert len(np.unique(coarse, axis=0)) == grid**2
    assert all((coarse == own[row * 14 + column]).all(axis=1).any() for row, column in ((2, 0), (3, 13), (10, 13)))


def test_a_fine_tune_without_a_tokenizer_gives_vectors_and_reads_no_names(tiny_encoder, framed, tmp_path):
    whole = resolve_encoder(tiny_encoder)
    bare = resolve_encoder(shutil.copytree(tiny_encoder, tmp_path / "bare", ignore=shutil.ignore_patterns("token*")))
    ours, theirs = (load_encoder(spec).encode(framed(whole))[:, 0] for spec in (bare, whole))
    assert cosines(ours, theirs).min() > 0.999
    with pytest.raises(InputError, match="SigLIP with its tokenizer"):
        embed_texts(bare, ["cat"])


def test_a_text_is_computed_once_and_whatever_its_company(tiny_encoder, tmp_path, monkeypatch):
    spec = resolve_encoder(tiny_encoder)
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path / "first"))
    among_others = embed_texts(spec, ["cat", "dog", "cat", "\ud800"])
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path / "second"))
    alone = embed_texts(spec, ["dog"])
    np.testing.assert_allclose(alone[0], among_others[1], atol=1e-6)
    monkeypatch.setattr(text_tower, "_tower", None)
    assert np.array_equal(embed_texts(spec, [" Dog"]), alone)
    assert embed_texts(spec, []).shape == (0, 32)


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
def test_encoders_without_a_text_tower(name, framed, expected_views):
    spec = resolve_encoder(name)
    assert cosines(load_encoder(spec).encode(framed(spec)), expected_views(spec)).min() > 0.995
    with pytest.raises(InputError, match="cannot read label names"):
        embed_texts(spec, ["cat"])
