"""The web application: the page, the API and its reference, behind the guards."""

import mimetypes
import sqlite3
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from tagweave.errors import InputError, ItemError, OverloadedError, TagweaveError
from tagweave.review.collection import UnknownError
from tagweave.review.edits import GoneError, TakenError
from tagweave.review.http import api, taking_out
from tagweave.review.http.guards import Access, Guard
from tagweave.review.service import Service

LARGEST_REQUEST = 8 * 2**20
_STATIC = Path(__file__).parents[1] / "static"
_PROBLEMS_NAMED = 5
_STATUS_OF = {
    UnknownError: 404,
    GoneError: 409,
    TakenError: 409,
    OverloadedError: 503,
    InputError: 400,
    ItemError: 422,
    TagweaveError: 500,
    OSError: 500,
    sqlite3.Error: 500,
}


def create_app(service: Service, access: Access) -> Guard:
    router = APIRouter()
    router.include_router(api.router)
    router.include_router(taking_out.router)
    return guarded_app(router, service, access, "Scores, verdicts and tags of one workspace.", "index.html")


def guarded_app(router: APIRouter, service: object, access: Access, summary: str, start_page: str) -> Guard:
    app = FastAPI(
        title="tagweave",
        version=version("tagweave"),
        description=f"{summary} Send the server's token as `Authorization: Bearer TOKEN`. "
        "A refusal has a `detail` that says why.",
        docs_url=None,  # FastAPI's own reference pages load their scripts from another site.
        redoc_url=None,
        max_body_size=LARGEST_REQUEST,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.include_router(router)
    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / start_page))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(_STATIC / "docs.html"))
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers refuse for a module.
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (*_STATUS_OF, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return Guard(app, access)


async def _explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        problems = error.errors()[:_PROBLEMS_NAMED]
        status, detail = 422, "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in problems)
    else:
        status, detail = next(code for kind, code in _STATUS_OF.items() if isinstance(error, kind)), str(error)
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
