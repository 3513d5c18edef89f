"""The arrays of a model of format 1, as those of format 2.

Format 1 had a route for images alone and one for linked images. Each added a linear correction to the names' log
odds, mixed the labels' scores and calibrated them. The first folds into the content step, but for the competition
between labels that excluded each other, which is dropped. The second is approximated by a links step.
"""

from collections.abc import Mapping

import numpy as np

from tagweave.arrays import Array
from tagweave.workspace.models.schema import INPUTS

Arrays = Mapping[str, Array]

# Format 1 did not store these.
_SIMILARITY_SLOPE, _MOST_FEEDBACK = 30.0, 2.5
# Where a label followed links, its correction grew as an arcsinh. A straight line that meets it this many of its
# widths from the centre keeps most tags.
_USUAL_WIDTHS = 5.0
_LINEAR = 1e4  # So far below it, a logarithm is a straight line.
# The neighbours' weight beside the image's own, fitted to format 1's scores on linked sites.
_NEIGHBOURS_OF_A_NAME, _NEIGHBOURS_A_REACH, _MOST_NEIGHBOURS = 0.6, 0.05, 8.0


def migrated(old: Arrays) -> dict[str, Array]:
    alone, linked = _under("alone.", old), _under("linked.", old)
    directions, is_learnt = old["directions"], alone["calibration.slope"] > 0
    topics = {name: array for name, array in old.items() if name.startswith("topics.")}
    weights = _names(_under("scorer.naming.", alone), directions)
    weights |= _content(alone, directions.shape[1], topics["topics.components"].shape[1] if topics else 0)
    weights |= _links(linked)
    return {name: array.astype(np.float32) for name, array in weights.items()} | topics | {"is_learnt": is_learnt}


def _names(old: Arrays, directions: Array) -> dict[str, Array]:
    """Exact. The names did not compete, so they have no logits."""
    (labels, dimensions), similarity, mentions = (
        directions.shape,
        _SIMILARITY_SLOPE * old["trust"],
        old["mention_slope"],
    )
    return {
        "names.directions": directions,
        "names.logits": np.zeros_like(directions),
        "names.background": directions[:0],
        "names.breadth": np.zeros(labels),
        "name_classes.weights": np.zeros((dimensions, labels + 1)),
        "name_classes.offset": np.zeros(labels + 1),
        "zero_shot.feedback": old["feedback"].T,
        "zero_shot.feedback_offset": -old["feedback"] @ old["centre"],
        "zero_shot.faint_mention": np.full(labels, _LINEAR),
        "zero_shot.weights": _by_input(
            "name_inputs", similarity=similarity, feedback=_MOST_FEEDBACK * old["trust"], mentions=_LINEAR * mentions
        ),
        "zero_shot.offset": old["bias"] - similarity * old["mean_look"] - mentions * old["mean_mention"],
    }


def _content(route: Arrays, dimensions: int, topics: int) -> dict[str, Array]:
    old, slope = _under("scorer.", route), route["calibration.slope"]
    with_examples, labels, kernel = old["taught"], len(slope), _under("design.kernel.", old)
    mixing = old["stage.mixing"] * slope  # From each label's first score to each label's log odds.
    by_name = old["name_weight"][:, None] * mixing
    offset = old["stage.shift"] * slope + route["calibration.offset"]
    arrays, text, by_labels = {}, np.zeros((topics, labels)), np.zeros((2, labels, labels))
    if len(with_examples):
        secant = np.where(old["learnt.gamma"] > 0, np.arcsinh(_USUAL_WIDTHS) / _USUAL_WIDTHS, 1)
        gain = (old["correction.weight"] * secant)[:, None] * mixing[with_examples]
        offset += (old["learnt.intercept"] - old["correction.centre"]) @ gain
        # The solver's features were these blocks side by side, without those at a scale of 0.
        scales = [old[f"design.{block}_scale"].item() for block in ("pixel", "text", "name")]
        widths = (kernel["projection"].shape[1] if kernel else dimensions) * bool(scales[0]), topics * bool(scales[1])
        blocks = np.split(old["learnt.coef"].T @ gain, np.cumsum(widths))
        pixels, words, names = (scale * block for scale, block in zip(scales, blocks, strict=True))
        if len(pixels):
            arrays = _pixels(kernel, pixels)
        if len(words):
            text = words
        if len(names):
            by_labels[:, with_examples] = names.reshape(2, len(with_examples), labels)
    own, ones = by_name.diagonal(), np.ones(labels)
    by_labels[0] += by_name - np.diag(own)
    return arrays | {
        "example_classes.weights": np.zeros((dimensions, labels + 1)),
        "example_classes.offset": np.zeros(labels + 1),
        "few_shot.class_scale": np.zeros(labels),
        "few_shot.text": text,
        "few_shot.labels": by_labels.reshape(2 * labels, labels),
        "few_shot.offsets": np.zeros((len(INPUTS["content_inputs"]), labels)),
        "content.weights": _by_input("content_inputs", name=own, mentions=own, pixels=ones, text=ones, labels=ones),
        "content.offset": offset,
        "content.thresholds": route["calibration.thresholds"],
    }


def _pixels(kernel: Arrays, weights: Array) -> dict[str, Array]:
    if kernel:
        kept = {f"pixels.{name}": kernel[name] for name in ("centre", "scale", "landmarks", "sharpness")}
        return kept | {"pixels.projection": kernel["projection"] @ weights}
    return {
        "pixels.centre": np.zeros(len(weights)),
        "pixels.scale": np.ones(len(weights)),
        "pixels.landmarks": np.zeros((0, len(weights))),
        "pixels.sharpness": np.zeros(1),
        "pixels.projection": weights,
    }


def _links(route: Arrays) -> dict[str, Array]:
    """The neighbours count the more, the farther the solver spread a label's scores."""
    old, slope = _under("scorer.", route), route["calibration.slope"]
    neighbours = np.full(len(slope), _NEIGHBOURS_OF_A_NAME)
    if len(with_examples := old["taught"]):
        reach = old["learnt.gamma"] / np.maximum(old["learnt.gamma_unit"] * old["learnt.lambda2"], 1e-30)
        by_name = neighbours[with_examples] * (old["learnt.prior_blend"] > 0)
        neighbours[with_examples] = np.clip(_NEIGHBOURS_A_REACH * reach, by_name, _MOST_NEIGHBOURS)
    # Shrunk about the average image, so that the sum varies about as much as the image's own score did.
    own = 1 / np.sqrt(1 + neighbours)
    average = ((old["naming.bias"] * old["name_weight"]) @ old["stage.mixing"] + old["stage.shift"]) * slope
    return {
        "links.weights": _by_input("link_inputs", content=own, neighbours=own * neighbours),
        "links.offset": (1 - own) * (average + route["calibration.offset"]),
        "links.thresholds": route["calibration.thresholds"],
    }


def _by_input(axis: str, **weights: Array) -> Array:
    """(inputs, K), with zeros for an input that format 1 did not have."""
    inputs = INPUTS[axis]
    table = np.zeros((len(inputs), len(next(iter(weights.values())))))
    table[[inputs.index(name) for name in weights]] = list(weights.values())
    return table


def _under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
