"""ZIM files, as Kiwix reads them. An entry is taken for a file of a mirror, below the ZIM file's own path."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from libzim.reader import Archive

from tagweave import logins
from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.collecting import Capture, Collector, Place
from tagweave.sources.folders import mirrors
from tagweave.sources.pictures import is_picture
from tagweave.sources.pieces import SourceEntry
from tagweave.sources.storage.locations import Container
from tagweave.sources.suffixes import HTML_TYPES
from tagweave.sources.videos.clips import container_of
from tagweave.sources.videos.collecting import collect_video

_WANTED = *map(bytes.decode, HTML_TYPES), "image/", "video/", "text/css"


@contextmanager
def _zim_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, KeyError, ValueError, IndexError, MemoryError) as error:
        raise ItemError("damaged archive", str(error)[:200]) from error


def open_zim(path: str) -> Any:
    if logins.is_url(path) or not Path(path).is_file():
        raise ItemError("archive inside an archive", "a ZIM file must lie on a local disk, unpacked")
    with _zim_errors():
        return Archive(Path(path))


def content(archive: Any, number: int) -> tuple[bytes, bytes]:
    """An entry's bytes and type."""
    with _zim_errors():
        item = _entry(archive, number).get_item()
        if item.size > limits.RECORD_BYTES:
            raise ItemError("record too large", limits.over(limits.RECORD_BYTES))
        return bytes(item.content), item.mimetype.encode()


def scan_zim(collector: Collector, source: SourceEntry) -> Iterator[None]:
    """Yields after each entry."""
    archive = open_zim(source.path)
    for number in range(archive.entry_count):
        address = source.address
        try:
            with _zim_errors():
                entry = _entry(archive, number)
                path, address = f"{source.path}/{entry.path}", f"{source.address}/{entry.path}"
                target = entry.get_redirect_entry().path if entry.is_redirect else None
                is_wanted = target is None and entry.get_item().mimetype.startswith(_WANTED)
            capture = Capture(mirrors.file_key(path), address, None, source.address)
            if target is not None:
                collector.rows["redirects"].append((capture.key, mirrors.file_key(f"{source.path}/{target}"), None))
            if is_wanted:
                place = Container("zim", source.path), (number, 0)
                _collect(collector, capture, *content(archive, number), place, path, source.path)
            else:
                collector.other()
        except ItemError as error:
            collector.skip(address, error)
        yield


def _collect(
    collector: Collector, capture: Capture, data: bytes, kind: bytes, place: Place, path: str, root: str
) -> None:
    resolver, host = partial(mirrors.MirrorResolver, path, root), mirrors.host_of_file(path, root)
    if kind.startswith(b"text/css"):
        collector.style_sheet(capture, data, kind, resolver)
    elif not kind.startswith((b"image/", b"video/")):
        collector.page(capture, data, b"text/html; charset=utf-8", host, place, resolver)
    elif is_picture(data):
        collector.image(capture, data, place)
    elif container_of(data):
        collect_video(collector, capture, data, place, host)
    else:
        raise ItemError("not an image", "its type says so, but its bytes do not")


def _entry(archive: Any, number: int) -> Any:
    return archive._get_entry_by_id(number)  # libzim has no other way to list them, so its version is bounded.
