"""Each encoder against transformers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from tagweave.errors import InputError
from tagweave.features.encoder import embed_texts, load_encoder, resolve_encoder, text_tower
from tagweave.features.encoder.gpu import GpuEncoder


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
    assert siglip.mode == "fast"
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
