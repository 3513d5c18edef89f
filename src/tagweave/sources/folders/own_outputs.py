"""Recognises tagweave's outputs by their first bytes, since the user may give them any name and place."""

import hashlib
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from tagweave import logins
from tagweave.errors import ItemError, TagweaveError
from tagweave.files import atomic, cache_folder
from tagweave.sources.storage import FileInfo
from tagweave.sources.suffixes import PICTURE_SUFFIXES, RAW_SUFFIXES

_HEAD_BYTES = 1024
_STARTS = {
    "report": rb"\s*<!doctype html>\s<html lang=\"en\">\s<head>\s(?:<meta [^>]*>\s)+"
    rb"<title>tagweave (?:evaluation|gallery)</title>",
    "model": rb"(?s:.{8})\{\"__metadata__\":\{.*\"tagweave-model\"",
    "csv": rb"image,sha256,|image,page,host,label,|(?:page|host|year),(?:tags|images)[,\n]",
    "jsonl": rb"\{\"(?:image|page|host|year)\":[\"n0-9]",
    "text": rb"[^<{*\0\n]+  (?:-|[^<{\0\n]+ (?:\d+%|\(confirmed\))|-?\d\.\d{3})\n",
}
_OUTPUT = re.compile(b"|".join(_STARTS.values()))
_PICTURE_ENDS = tuple(f".{suffix}" for suffix in (*PICTURE_SUFFIXES, *RAW_SUFFIXES))
_FILES_WORTH_A_NOTE = 200


def is_report(page: bytes) -> bool:
    return re.match(_STARTS["report"], page) is not None


def is_model(head: bytes) -> bool:
    return re.match(_STARTS["model"], head) is not None


def is_output(file: FileInfo) -> bool:
    """True too of a Parquet label file. One that cannot be read is left for the scan to judge."""
    with suppress(OSError, ItemError):
        return _may_be_output(file) and _holds_output(file.path)
    return False


class OwnOutputs:
    """`is_output` for a whole source. Opening every page of a mirror is slow, so the cache notes those that are not."""

    def __init__(self, root: str) -> None:
        self._note = cache_folder() / "listings" / hashlib.sha256(os.fsencode(root) + _OUTPUT.pattern).hexdigest()
        self._noted: set[str] = set()
        self._others: set[str] = set()
        with suppress(OSError, ValueError):
            self._noted = set(self._note.read_text().splitlines())

    def __contains__(self, file: FileInfo) -> bool:
        if not _may_be_output(file):
            return False
        mark = f"{zlib.crc32(file.path.encode(errors='replace'))} {file.size} {file.stamp}"
        try:
            if mark not in self._noted and _holds_output(file.path):
                return True
        except (OSError, ItemError):
            return False
        self._others.add(mark)
        return False

    def save(self) -> None:
        if len(self._others - self._noted) >= _FILES_WORTH_A_NOTE:
            with suppress(OSError, TagweaveError), atomic(self._note) as partial:
                partial.write_text("\n".join(self._others))


def _may_be_output(file: FileInfo) -> bool:
    """Outputs are written to local files. Opening every photo would cost too much for one named like a picture."""
    return file.size > 0 and not file.path.lower().endswith(_PICTURE_ENDS) and not logins.is_url(file.path)


def _holds_output(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib would double the time)
        head = file.read(_HEAD_BYTES)
    if not head.startswith(b"PAR1"):
        return _OUTPUT.match(head) is not None
    from tagweave.sources.tables.parquet import image_column, open_table

    with Path(path).open("rb") as table:
        return image_column(open_table(table)) is None
