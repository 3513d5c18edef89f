"""No output may replace a file that tagweave reads or keeps, or one that is plainly another kind of thing."""

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from tagweave import logins
from tagweave.errors import InputError
from tagweave.files import cache_folder, local_path
from tagweave.ingest.opening import existing_workspace
from tagweave.sources.discovery import discover
from tagweave.sources.folders.own_outputs import is_model
from tagweave.sources.folders.walking import can_matter
from tagweave.sources.formats import format_of_file
from tagweave.sources.storage import describe
from tagweave.sources.suffixes import PICTURE_SUFFIXES
from tagweave.workspace.manifest import MANIFEST_NAME
from tagweave.workspace.verdicts.label_files import places

Kind = Literal["table", "model", "report"]
PathLike = str | os.PathLike[str]

_WORKSPACE_FOLDERS = "scans", "vectors", "catalogs", "tables"
_WORKSPACE_FILES = MANIFEST_NAME, "verdicts.sqlite", "verdicts.sqlite-journal", "fit.safetensors", ".lock"
_LABELS_IN_A_FOLDER = ".xml", ".xmp"
_HEAD_BYTES = 4096


def refuse_to_replace(
    outputs: dict[Kind, PathLike | None],
    home: Path,
    sources: Iterable[str] = (),
    inputs: Iterable[PathLike | None] = (),
) -> None:
    """`home` is the workspace's folder, whether or not it exists yet. `sources` and `inputs` are this command's."""
    targets = {
        kind: Path(os.path.realpath(local_path(output))) for kind, output in outputs.items() if output is not None
    }
    if len(set(targets.values())) < len(targets):
        raise InputError(
            f"{next(filter(None, outputs.values()))} is named for two outputs. Give each a name of its own."
        )
    read = [Path(os.path.realpath(path)) for path in inputs if path is not None]
    sources = list(sources)
    if targets and (workspace := existing_workspace(home)):
        imports = workspace.verdicts.history().imports.values()
        read += [place for _, imported in imports for place in places(imported, workspace.path)]
        read += [Path(workspace.manifest.encoder["name"])] if workspace.manifest.encoder else []
        sources += workspace.manifest.sources
    read += [Path(source) for source in sources if os.path.isfile(source)]  # noqa: PTH113
    for kind, target in targets.items():
        if cause := next(_objections(target, kind, home, sources, read), None):
            raise InputError(f"{outputs[kind]} {cause}. Choose another name for the output.")


def _objections(target: Path, kind: Kind, home: Path, sources: list[str], read: list[Path]) -> Iterator[str]:
    for folder in target.parents:
        is_workspace = folder == home.resolve() or (folder / MANIFEST_NAME).exists()
        if is_workspace and target.relative_to(folder).parts[0].casefold() in (*_WORKSPACE_FILES, *_WORKSPACE_FOLDERS):
            yield f"is part of the workspace {folder}"
    if target.suffix.lower().lstrip(".") in PICTURE_SUFFIXES:
        yield "is a picture's name"
    if not target.is_file() or not target.stat().st_size:
        return
    if target.is_relative_to(cache_folder().resolve()):
        yield "is part of tagweave's cache"
    may_be_scanned = can_matter(describe(target.as_posix()))
    if any(_is_or_holds(path, target) for path in read) or (
        may_be_scanned and any(_is_in(source, target) for source in sources)
    ):
        yield "is an input of this project"
    if not _may_be(kind, target):
        yield f"exists, and is not a {kind}"


def _may_be(kind: Kind, file: Path) -> bool:
    """Whether this could be an earlier output, and not some other project's photo or archive."""
    with file.open("rb") as opened:
        head, found = opened.read(_HEAD_BYTES), format_of_file(opened)
    if kind == "model":
        return is_model(head)
    is_text = b"\0" not in head or head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    if kind == "report":
        return found == "page" or (found is None and is_text)
    return found == "parquet" or (found is None and is_text and file.suffix.lower() != ".xmp")


def _is_or_holds(path: Path, target: Path) -> bool:
    """Of a folder that was read, the labels and an encoder's files count, and not an export that lies among them."""
    if not path.is_dir():
        return path.exists() and path.samefile(target)
    is_encoder = (path / "config.json").exists() and target.parent == path
    return is_encoder or (target.is_relative_to(path) and target.suffix.lower() in _LABELS_IN_A_FOLDER)


def _is_in(source: str, target: Path) -> bool:
    if logins.is_url(source):
        return False
    try:
        entries = [entry for piece in discover(source) for entry in piece.entries]
    except InputError:
        return False
    size = target.stat().st_size
    return any(
        entry.size == size and os.access(entry.path, os.F_OK) and target.samefile(entry.path) for entry in entries
    )
