"""The unit of scanning: one archive, or a few hundred loose files."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Literal, NamedTuple

from tagweave.sources.folders.moves import NO_MOVE, Move

PASSED_OVER = "not part of the collection"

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


class Beside(NamedTuple):
    """What the files beside a picture or a video say of it."""

    caption: str | None = None
    has_still: bool = False  # There is a photo of the same name, as with a Live Photo.


@dataclass(frozen=True)
class Piece:
    """`key` changes when, and only when, its own files do."""

    key: str
    name: str
    size: int
    entries: tuple[SourceEntry, ...]
    beside: Mapping[str, Beside] = field(default_factory=dict)  # By path. Only an `add` looks, so it is not in the key.

    @property
    def digest_beside(self) -> str:
        """Of the words alone: an export rewrites sidecars, and must not cause a scan."""
        said = [(path.rpartition("/")[2], *beside) for path, beside in self.beside.items()]
        return hashlib.sha256(ascii(said).encode()).hexdigest()[:32] if said else ""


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


def folders_above(pieces: Iterable[Piece]) -> str:
    """How a source's addresses begin before the name of its own folder."""
    entries = (entry for piece in pieces for entry in piece.entries if entry.kind != "skipped")
    shared = commonprefix([entry.address + "/" * (entry.kind == "folder") for entry in entries])  # noqa: RUF071
    return shared[: shared.rpartition("/")[0].rfind("/") + 1]


def _piece(entries: list[SourceEntry], back: Move) -> Piece:
    rows = [tuple(entry if back == NO_MOVE else _moved(entry, back)) for entry in entries]
    key = hashlib.sha256(ascii((_KEY_VERSION, rows)).encode()).hexdigest()[:32]
    name = entries[0].address if len(entries) == 1 else f"{entries[0].address} and {len(entries) - 1} more"
    return Piece(key, name, sum(entry.size for entry in entries), tuple(entries))


def _moved(entry: SourceEntry, move: Move) -> SourceEntry:
    return entry._replace(path=move.path(entry.path), address=move.address(entry.address), root=move.path(entry.root))
