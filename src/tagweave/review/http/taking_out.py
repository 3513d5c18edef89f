"""The routes with which a job begins and ends: suggested labels, and exports."""

from collections.abc import Iterator
from contextlib import ExitStack

from fastapi.responses import StreamingResponse

from tagweave.review import downloads
from tagweave.review.http import schemas
from tagweave.review.http.api import Running, new_router

_BYTES_A_CHUNK = 1 << 20
router = new_router()


@router.get("/suggestions")
def suggestions(service: Running) -> list[schemas.SuggestedLabel]:
    """Labels that `tagweave discover` finds in the images, the commonest first."""
    return [schemas.SuggestedLabel(label=label, count=count) for label, count in service.suggestions()]


@router.post(
    "/export", response_class=StreamingResponse, responses={200: {"content": {"application/octet-stream": {}}}}
)
def export(service: Running, request: schemas.ExportRequest) -> StreamingResponse:
    """What `tagweave export` would write, once the model has learnt from every verdict. `files` come as a zip."""
    stack = ExitStack()
    file = stack.enter_context(downloads.download(service.settled_session(), request))

    def chunks() -> Iterator[bytes]:
        with stack, file.open("rb") as opened:
            yield from iter(lambda: opened.read(_BYTES_A_CHUNK), b"")

    headers = {"Content-Disposition": f'attachment; filename="{file.name}"', "Cache-Control": "no-store"}
    headers["Content-Length"] = str(file.stat().st_size)
    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")


@router.post("/sidecars")
def sidecars(service: Running, request: schemas.SidecarRequest) -> schemas.Done:
    """Write the tags as XMP sidecars, beside the images that are files on the server's machine."""
    return schemas.Done(detail=downloads.write_sidecars(service.settled_session(), request))
