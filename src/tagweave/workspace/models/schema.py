"""What a saved model holds. A change here is a new format, which needs a migration.

The header has `format`, `labels`, `phrases` (what to look for in text, by label), `settings`, `encoder`, and
`encoder_route` (the way from the file to an encoder that is a folder).
"""

from collections.abc import Mapping

from tagweave.arrays import Array

FORMAT = 2

# The axes that run over a step's inputs.
INPUTS = {
    "name_inputs": ("similarity", "competition", "sharpening", "feedback", "mentions"),
    "content_inputs": ("name", "mentions", "pixels", "text", "labels", "classes"),
    "link_inputs": ("content", "neighbours", "hosts", "verdicts"),
}

# Each array, with the names of its axes. The arrays of an optional group are all there, or none is.
SCHEMA = {
    "is_learnt": "labels",
    "names.directions": "labels dimensions",
    "names.logits": "labels dimensions",
    "names.background": "words dimensions",
    "names.breadth": "labels",
    "name_classes.weights": "dimensions classes",
    "name_classes.offset": "classes",
    "zero_shot.feedback": "dimensions labels",
    "zero_shot.feedback_offset": "labels",
    "zero_shot.faint_mention": "labels",
    "zero_shot.weights": "name_inputs labels",
    "zero_shot.offset": "labels",
    "pixels.centre": "dimensions",
    "pixels.scale": "dimensions",
    "pixels.landmarks": "landmarks dimensions",
    "pixels.sharpness": "one",
    "pixels.projection": "pixel_features labels",
    "topics.vocabulary": "bytes",
    "topics.idf": "terms",
    "topics.components": "terms topics",
    "example_classes.weights": "dimensions classes",
    "example_classes.offset": "classes",
    "few_shot.text": "topics labels",
    "few_shot.labels": "label_features labels",
    "few_shot.class_scale": "labels",
    "few_shot.offsets": "content_inputs labels",
    "content.weights": "content_inputs labels",
    "content.offset": "labels",
    "content.thresholds": "labels",
    "links.weights": "link_inputs labels",
    "links.offset": "labels",
    "links.thresholds": "labels",
}
_OPTIONAL = "pixels", "topics", "links"


def check(arrays: Mapping[str, Array], labels: int) -> None:
    """Raises ValueError unless the arrays fit the schema."""
    sizes = {"one": 1, "labels": labels, "classes": labels + 1, "label_features": 2 * labels}
    sizes |= {axis: len(names) for axis, names in INPUTS.items()}
    absent = set(_OPTIONAL) - {name.partition(".")[0] for name in arrays}
    for name, axes in SCHEMA.items():
        if name.partition(".")[0] in absent:
            continue
        if name not in arrays:
            raise ValueError(f"it lacks the array {name}")
        if name == "pixels.projection":
            sizes["pixel_features"] = sizes["landmarks"] or sizes["dimensions"]
        shape = arrays[name].shape
        for axis, size in zip(axes.split(), shape, strict=False):
            sizes.setdefault(axis, size)
        if shape != tuple(map(sizes.get, axes.split())):
            raise ValueError(f"{name} has the shape {shape}")
