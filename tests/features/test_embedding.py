import io
import itertools

import numpy as np
import pytest
from PIL import Image

from tagweave.errors import ItemError
from tagweave.features.embedding import Embedder
from tagweave.features.encoder import load_encoder, resolve_encoder
from tagweave.features.encoder.windows import unpack_windows
from tagweave.sources.pictures import content_id

PIXELS = np.random.default_rng(0).integers(0, 256, (500, 32, 32, 3), np.uint8)


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


ITEMS = [(str(number), png(pixels)) for number, pixels in enumerate(PIXELS)]


@pytest.fixture(scope="module")
def embedder(tiny_encoder):
    with Embedder(resolve_encoder(tiny_encoder)) as embedder:
        yield embedder


def test_each_image_gets_its_own_vector_and_windows_in_order(embedder):
    keys, results = zip(*embedder.embed(ITEMS), strict=True)
    assert keys == tuple(key for key, _ in ITEMS)
    expected = load_encoder(embedder.spec).encode(PIXELS)
    vectors = np.stack([result.vector for result in results])
    assert np.array_equal(vectors, expected[:, 0].astype(np.float16))
    packed = np.stack([np.frombuffer(result.windows, np.uint8) for result in results])
    assert np.sum(unpack_windows(packed, vectors) * expected[:, 1:], axis=2).min() > 0.97
    assert results[7].content_id == content_id(ITEMS[7][1])


def test_bad_images_cost_only_themselves_and_change_no_other_result(embedder):
    undisturbed = dict(embedder.embed(ITEMS))
    items = [("empty", b""), ITEMS[300], ("cut", ITEMS[0][1][:900]), ITEMS[3]]
    results = dict(embedder.embed(items))
    assert [isinstance(result, ItemError) for result in results.values()] == [True, False, True, False]
    for key in ("300", "3"):
        assert np.array_equal(results[key].vector, undisturbed[key].vector)
        assert results[key].windows == undisturbed[key].windows


def test_an_endless_stream_can_be_left_and_another_begun(embedder):
    assert next(embedder.embed(itertools.cycle(ITEMS)))[0] == "0"
    assert [key for key, _ in embedder.embed(ITEMS[5:7])] == ["5", "6"]
    assert list(embedder.embed([])) == []


def test_an_encoder_without_a_text_tower_has_no_windows():
    with Embedder(resolve_encoder("microsoft/resnet-50")) as embedder:
        [(_, result)] = embedder.embed(ITEMS[:1])
    assert (result.vector.shape, result.windows) == ((2048,), b"")
