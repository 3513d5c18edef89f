"""The unit of scanning: one archive, or a few hundred loose files."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tagweave.sources.folders.moves import NO_MOVE, Move

_KEY_VERSION = 1  # Another one would make every source look changed.
_MEAN_FILES = 256
_MOST_FILES = 1024


class SourceEntry(NamedTuple):
    """Something found in a source.

    `path` is absolute and exact; `address` is its printable form as reached from the SOURCE argument. `root` is the
    path of the source's top folder. `in_folder_page` says that the folder above is a page which shows or links to it.
    """

    kind: Literal["archive", "file", "folder", "listed", "skipped"]
    path: str
    address: str
    root: str
    size: int = 0
    stamp: str = ""
    in_folder_page: bool = False
    reason: str = ""
    detail: str = ""  # Of the reason to skip it. For a picture that a table lists, its caption.


@dataclass(frozen=True)
class Piece:
    """`key` changes when, and only when, the piece has to be scanned again."""

    key: str
    name: str
    size: int
    entries: tuple[SourceEntry, ...]


def split_into_pieces(entries: Iterable[SourceEntry], move: Move = NO_MOVE) -> Iterator[Piece]:
    """Cuts fall after entries chosen by their address alone, so a new file changes only the piece that it falls in."""
    back = move.back()
    loose: list[SourceEntry] = []
    for entry in entries:
        if entry.kind == "archive":
            yield _piece([entry], back)
            continue
        loose.append(entry)
        if len(loose) == _MOST_FILES or zlib.crc32(back.address(entry.address).encode()) % _MEAN_FILES == 0:
            yield _piece(loose, back)
            loose = []
    if loose:
        yield _piece(loose, back)


def _piece(entries: list[SourceEntry], back: Move) -> Piece:
    rows = [tuple(entry if back == NO_MOVE else _moved(entry, back)) for entry in entries]
    key = hashlib.sha256(ascii((_KEY_VERSION, rows)).encode()).hexdigest()[:32]
    name = entries[0].address if len(entries) == 1 else f"{entries[0].address} and {len(entries) - 1} more"
    return Piece(key, name, sum(entry.size for entry in entries), tuple(entries))


def _moved(entry: SourceEntry, move: Move) -> SourceEntry:
    return entry._replace(path=move.path(entry.path), address=move.address(entry.address), root=move.path(entry.root))
