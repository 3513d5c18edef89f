"""The scoring service's routes. Their docstrings are the OpenAPI reference."""

import asyncio

from fastapi import APIRouter, Request

from tagweave.review.http import schemas
from tagweave.review.http.tagging import LARGEST_UPLOAD, Uploaded, answer, shown_thresholds
from tagweave.review.serving.batching import Batcher
from tagweave.scoring.tagger import Upload

router = APIRouter(prefix="/api", responses=schemas.REFUSALS)


@router.get("/model")
async def model(request: Request) -> schemas.ServedModel:
    """The model's hash, labels and thresholds."""
    tagger = _batcher(request).tagger
    taxonomy = tagger.model.settings.taxonomy
    return schemas.ServedModel(
        model=tagger.sha256,
        encoder=tagger.model.encoder.name,
        labels=tagger.labels,
        thresholds=shown_thresholds(tagger.labels, tagger.thresholds, tagger.rules),
        parents=taxonomy.parents,
        one_of=taxonomy.groups,
    )


@router.post("/tag", max_body_size=LARGEST_UPLOAD)
async def tag(request: Request, uploads: Uploaded) -> schemas.Tags:
    """Tags for one image or several. They are not kept."""
    batcher = _batcher(request)
    waiting = batcher.submit([Upload(*content) for content in uploads.contents])
    results, tagger = await asyncio.gather(*map(asyncio.wrap_future, waiting)), batcher.tagger
    return answer(uploads, results, tagger.labels, tagger.thresholds, tagger.rules, tagger.sha256)


def _batcher(request: Request) -> Batcher:
    batcher: Batcher = request.app.state.service
    return batcher
