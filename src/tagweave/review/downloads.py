"""Exports for the browser, from the scores that the page shows."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tagweave.errors import InputError
from tagweave.outputs.export import selected_rows, write_rows, write_tags_to_sidecars
from tagweave.outputs.request import Export
from tagweave.outputs.rows import ScoredRows, together
from tagweave.review.http import schemas
from tagweave.review.session import Session
from tagweave.workspace.fits import Fit

_SUFFIXES = {"gallery": ".html", "files": ".zip", "webdataset": ".tar"}


def file_name(request: schemas.ExportRequest) -> str:
    return "tags" + _SUFFIXES.get(request.format, f".{request.format}")


@contextmanager
def download(session: Session, request: schemas.ExportRequest) -> Iterator[Path]:
    """The file, which is deleted afterwards."""
    with TemporaryDirectory(prefix="tagweave-") as folder:
        file = Path(folder, file_name(request))
        wanted = Export.checked(file.with_suffix("") if request.format == "files" else file, **request.model_dump())
        write_rows(session.workspace, _rows(session, wanted), wanted)
        if request.format == "files":
            with zipfile.ZipFile(file, "w") as archive:
                for picture in sorted(file.with_suffix("").iterdir()):
                    archive.write(picture, picture.name)
                    picture.unlink()
        yield file


def write_sidecars(session: Session, request: schemas.SidecarRequest) -> str:
    """Beside the images that are files on this machine. Returns what was done."""
    paths = session.collection.catalog.addresses.select("path").drop_nulls().collect()["path"]
    if paths.is_empty():
        raise InputError("Sidecars go beside image files, and these images all lie in archives or shards.")
    folders = {Path(folder).resolve() for folder in paths.str.replace("[^/]*$", "").unique()}
    wanted = Export.checked(os.path.commonpath(folders), "xmp", short_sidecar_names=request.short_names)
    scored, standing = together(_rows(session, wanted)), session.ledger.standing
    scored = replace(scored, rows=scored.rows.filter(pl.col("path").is_not_null()))
    taxonomy = session.require_fit()[0].settings.taxonomy
    return write_tags_to_sidecars(scored, wanted, standing, taxonomy, standing.history.former)


def _rows(session: Session, wanted: Export) -> Iterator[ScoredRows]:
    if not session.labels and not wanted.needs_labels:
        return selected_rows(
            session.workspace, session.ledger.standing, Fit.empty(session.collection.size), np.empty(0), wanted
        )
    fit, in_force = session.require_fit()
    thresholds = np.array([found.value for found in in_force.values()])
    return selected_rows(session.workspace, session.ledger.standing, fit, thresholds, wanted)
