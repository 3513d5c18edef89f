"""Merged tokens, integer weights and compressed windows."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tagweave.features.encoder import resolve_encoder
from tagweave.features.encoder.cpu.prepared import prepared_siglip
from tagweave.features.encoder.cpu.processor import integer_weight_bits
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.pytorch.backend import TorchBackend
from tagweave.features.encoder.siglip import network
from tagweave.features.encoder.siglip.merging import merge_tokens
from tagweave.features.encoder.windows import pack_windows, unpack_windows, window_masks


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_merging_joins_the_copies_and_keeps_count_of_each_views_patches():
    random = torch.Generator().manual_seed(0)
    distinct = torch.randn(1, 4, 32, generator=random)
    query, key = torch.randn(2, 1, 2, 7, 16, generator=random)
    views = torch.tensor([[1.0] * 7, [1, 1, 1, 0, 0, 0, 0]]).T[None]
    tokens, patches = merge_tokens(
        TorchBackend(None, "cpu", torch.float32), distinct[:, [0, 1, 0, 2, 3, 0, 2]], views, query, key, keep=4
    )
    order = torch.cdist(distinct[0], tokens[0]).argmin(1)
    torch.testing.assert_close(tokens[:, order], distinct)
    assert patches[0, order].tolist() == [[3, 2], [1, 1], [2, 0], [1, 0]]


@pytest.mark.parametrize("bits", [7, 8])
def test_integer_weights_give_the_vectors_of_floats(bits, tiny_encoder, framed, expected_views, tmp_path, monkeypatch):
    core, spec = openvino.Core(), replace(resolve_encoder(tiny_encoder), mode="fast")
    if bits > (integer_weight_bits(core) or 0):
        pytest.skip("this processor would not use them")
    monkeypatch.setattr(network, "merge_plan", lambda layers, tokens: {})  # As transformers merges no tokens.
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    graph = prepared_siglip(spec, bits).model((4, 32, 32, 3))
    model = core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    nodes = [node.get_rt_info() for node in model.get_runtime_model().get_ops()]
    products = [node for node in nodes if node["layerType"].astype(str) in ("Convolution", "FullyConnected")]
    assert (
        sum(node["runtimePrecision"].astype(str) in ("i8", "u8") for node in products) == 3
    )  # The fourth stays in floats.
    assert np.sum(model(framed(spec))[0] * expected_views(spec, 1, range(4)), axis=2).min() > 0.998


def test_windows_cover_five_by_five_patches():
    masks = window_masks(14).reshape(4, 4, 14, 14)
    assert (masks.sum(axis=(2, 3)) == 25).all()
    assert masks[1, 3, 3:8, 9:14].all()


@pytest.mark.parametrize("dimensions", [33, 768])
def test_windows_survive_compression(dimensions):
    random = np.random.default_rng(0)
    vectors = unit(random.standard_normal((5, dimensions))).astype(np.float16)
    windows = unit(vectors[:, None] + 0.8 * unit(random.standard_t(5, (5, 16, dimensions)))).astype(np.float32)
    windows[0] = vectors[0]
    packed = pack_windows(windows, vectors)
    assert packed.shape == (5, 16 * (2 + (dimensions + 1) // 2))
    assert np.sum(unpack_windows(packed, vectors) * windows, axis=2).min() > 0.99
