"""`POST /api/tag`, as the review server and the scoring service both take and answer it."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from fastapi import Depends, File, Form, UploadFile
from pydantic import StringConstraints

from tagweave.arrays import Array
from tagweave.errors import InputError, ItemError
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import tags
from tagweave.review.http import schemas

LARGEST_UPLOAD = 128 * 2**20
MOST_UPLOADS = 256


class Uploads:
    def __init__(self, names: list[str], contents: list[tuple[bytes, str]]) -> None:
        self.names, self.contents = names, contents


async def _uploads(
    image: Annotated[
        list[UploadFile], File(description="An image file, in any format that tagweave reads. May repeat.")
    ],
    text: Annotated[
        list[Annotated[str, StringConstraints(max_length=100_000)]] | None,
        Form(description="Its caption, or the words around it. With several images, one for each in their order."),
    ] = None,
) -> Uploads:
    if len(image) > MOST_UPLOADS:
        raise InputError(f"Send at most {MOST_UPLOADS} images in a request, not {len(image):,}.")
    if text and len(text) != len(image):
        raise InputError(
            f"Send no text, or one for each image, which may be empty. Here are {len(text)} for {len(image)}."
        )
    contents = [(await file.read(), words) for file, words in zip(image, text or [""] * len(image), strict=True)]
    return Uploads([file.filename or "" for file in image], contents)


Uploaded = Annotated[Uploads, Depends(_uploads)]


def answer(
    uploads: Uploads,
    results: Sequence[Array | ItemError],
    labels: list[str],
    thresholds: Array,
    rules: Rules,
    model: str,
) -> schemas.Tags:
    """A picture that cannot be read is refused only if all are."""
    if isinstance(first := results[0], ItemError) and all(isinstance(result, ItemError) for result in results):
        raise ItemError(first.reason, f"{uploads.names[0][:200]}: {first.detail}".strip(": "))
    images = []
    for name, result in zip(uploads.names, results, strict=True):
        if isinstance(result, ItemError):
            images.append(schemas.TaggedImage(name=name, tags=None, probabilities=None, skipped=str(result)))
            continue
        tagged = [label for label, has in zip(labels, tags([result], thresholds, rules=rules)[0], strict=True) if has]
        probabilities = dict(zip(labels, result.tolist(), strict=True))
        images.append(schemas.TaggedImage(name=name, tags=tagged, probabilities=probabilities, skipped=None))
    found = schemas.Tags(model=model, thresholds=shown_thresholds(labels, thresholds, rules), images=images)
    if len(images) == 1:
        found.tags = tagged
        found.scores = [schemas.Score(label=k, probability=p, tagged=k in tagged) for k, p in probabilities.items()]
    return found


def shown_thresholds(labels: list[str], thresholds: Array, rules: Rules) -> dict[str, float | None]:
    grouped = {member for group in rules.groups for member in group.members}
    return {
        label: float(at) if np.isfinite(at) and column not in grouped else None
        for column, (label, at) in enumerate(zip(labels, thresholds, strict=True))
    }
