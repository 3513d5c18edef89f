"""The parts of format 1 that the released project's model lacks, with random weights, against format 1's formula."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.spatial.distance import cdist
from scipy.special import expit

from tagweave.errors import InputError
from tagweave.features.encoder import EncoderSpec
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.weights import apply_weights
from tagweave.scoring.model import read_model
from tagweave.workspace.fits import FitSettings

IMAGES, DIMENSIONS, TOPICS, LANDMARKS = 20, 6, 5, 7
LABELS, TAUGHT = ["named", "taught", "unlearnt", "also taught"], np.array([1, 3])


def saved(path, route, **shared):
    header = {
        "format": 1,
        "labels": LABELS,
        "encoder": EncoderSpec("some/encoder", "0a", "full", True).to_json(),
        "settings": {name: value for name, value in asdict(FitSettings()).items() if name != "taxonomy"},
        "phrases": LABELS,
    }
    arrays = {f"{way}.{name}": array for way in ("alone", "linked") for name, array in route.items()} | shared
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    save_file(arrays, path, metadata={"tagweave-model": json.dumps(header)})
    return path


@pytest.mark.parametrize("has_kernel", [False, True])
@pytest.mark.parametrize("scales", [(1, 0, 0), (0, 1, 0), (1, 0, 0.1), (1, 0.7, 0.1)])
def test_images_without_links_keep_their_probabilities(tmp_path, scales, has_kernel):
    random, labels = np.random.default_rng(0), len(LABELS)

    def some(*shape):
        return random.uniform(-0.5, 0.5, shape).astype(np.float32)

    pixels, words, look, mentions = (some(IMAGES, width) for width in (DIMENSIONS, TOPICS, labels, labels))
    look /= 5
    naming = {name: some(labels) / 5 for name in ("mean_look", "mean_mention", "bias")}
    naming |= {"trust": 1 + some(labels), "mention_slope": 1 + some(labels)}
    naming |= {"feedback": some(labels, DIMENSIONS), "centre": some(DIMENSIONS)}
    setting = np.tanh((pixels - naming["centre"]) @ naming["feedback"].T)
    named = naming["trust"] * (30 * (look - naming["mean_look"]) + 2.5 * setting) + naming["bias"]
    named += naming["mention_slope"] * (mentions - naming["mean_mention"])
    scorer, seen = {f"naming.{name}": array for name, array in naming.items()}, pixels
    if has_kernel:
        centre, scale, landmarks = some(DIMENSIONS), 1 + some(DIMENSIONS), some(LANDMARKS, DIMENSIONS)
        kernel = {"centre": centre, "scale": scale, "landmarks": landmarks, "projection": some(LANDMARKS, LANDMARKS)}
        scorer |= {f"design.kernel.{name}": array for name, array in (kernel | {"sharpness": 2.0}).items()}
        seen = 1 / (1 + 2 * cdist((pixels - centre) * scale, landmarks, "sqeuclidean")) @ kernel["projection"]
    blocks = seen, words, np.c_[named[:, TAUGHT], 12 * expit(named[:, TAUGHT])]
    features = np.hstack([scale * block for scale, block in zip(scales, blocks, strict=True) if scale])
    scorer |= dict(zip(("design.pixel_scale", "design.text_scale", "design.name_scale"), scales, strict=True))
    scorer |= {name: 1 + some(2) for name in ("learnt.intercept", "correction.centre", "correction.weight")}
    scorer |= {"learnt.coef": some(2, features.shape[1]), "learnt.gamma": [0.0, 0], "learnt.prior_blend": [0.0, 0]}
    scorer |= {"learnt.gamma_unit": [1.0, 1], "learnt.lambda2": [1.0, 1]}
    scorer |= {"taught": TAUGHT, "name_weight": 1 + some(labels), "stage.shift": some(labels)}
    scorer["stage.mixing"] = np.where(np.eye(labels), 1, some(labels, labels))
    scores = named * scorer["name_weight"]
    raw = features @ scorer["learnt.coef"].T + scorer["learnt.intercept"]
    scores[:, TAUGHT] += scorer["correction.weight"] * (raw - scorer["correction.centre"])
    slope, offset, thresholds = np.array([1, 0.5, 0, 0.8]), some(labels), 0.5 + some(labels)
    wanted = expit(slope * (scores @ scorer["stage.mixing"] + scorer["stage.shift"]) + offset) * (slope > 0)

    route = {f"scorer.{name}": array for name, array in scorer.items()}
    route |= {"calibration.slope": slope, "calibration.offset": offset, "calibration.thresholds": thresholds}
    topics = {"vocabulary": np.frombuffer(b"a\nb", np.uint8), "idf": some(2), "components": some(2, TOPICS)}
    topics = {f"topics.{name}": array for name, array in topics.items() if scales[1]}
    model = read_model(saved(tmp_path / "old.model", route, directions=some(labels, DIMENSIONS), **topics))
    names = NameEvidence.of_mentions(mentions)._replace(similarity=look)
    found = apply_weights(model.weights, Evidence(pixels, words if topics else None), names)
    assert model.labels == LABELS
    np.testing.assert_allclose(found.probabilities, wanted, rtol=1e-4)
    np.testing.assert_array_equal(found.thresholds, thresholds)


def test_a_model_that_lacks_arrays_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"old\.model .* is damaged .*calibration\.slope"):
        read_model(saved(tmp_path / "old.model", {}, directions=np.zeros((len(LABELS), DIMENSIONS))))
