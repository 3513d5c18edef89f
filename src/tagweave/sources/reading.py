"""Fetches image bytes from the places that a scan recorded."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import lru_cache
from itertools import groupby, islice
from typing import TYPE_CHECKING, BinaryIO

from tagweave import logins
from tagweave.errors import ItemError
from tagweave.sources import limits, storage, videos
from tagweave.sources.archives import wacz
from tagweave.sources.archives.http import decode_body, parse_response, unzipped
from tagweave.sources.archives.records import DIALECTS, Damage, read_record
from tagweave.sources.archives.stream import Stream
from tagweave.sources.printable import printable_name
from tagweave.sources.storage import CHANGED, UNREADABLE
from tagweave.sources.storage.locations import Container, Location, holds, read_location

if TYPE_CHECKING:
    from tagweave.sources.tables.parquet import Row


_BYTES_WORTH_A_SEEK = 1 << 15


def is_read_alone(location: str) -> bool:
    """Whether the image is large and local, and can be fetched without reading what comes before it."""
    container, position, length, _, is_inline, mark = read_location(location)
    if length < _BYTES_WORTH_A_SEEK or is_inline or mark or container.member or logins.is_url(container.path):
        return False
    is_stream = container.format in (*DIALECTS, "tar")
    return container.format == "file" or (is_stream and (not position[1] or _is_plain(container.path)))


@lru_cache(maxsize=1)
def _is_plain(path: str) -> bool:
    with suppress(OSError, ItemError), _open(path) as file:
        return not Stream(file).is_compressed
    return False


def read_images(locations: Iterable[str]) -> Iterator[bytes | ItemError]:
    """Each image's bytes, or why they cannot be had, in order. Bytes that differ from those scanned are refused."""
    for container, group in groupby(map(read_location, locations), lambda location: location.container):
        with ExitStack() as stack:
            reader = None
            for location in group:
                try:
                    reader = reader or _Reader(stack.enter_context(_open(container.path)), container, stack)
                    yield reader.read(location)
                except (OSError, ItemError) as error:
                    reader, cause = None, error
                    try:
                        stack.close()
                    except OSError as failed_read:
                        cause = failed_read
                    yield _explained(cause, logins.shown(printable_name(container.path)))


def _explained(error: OSError | ItemError, name: str) -> ItemError:
    if isinstance(error, OSError):
        return ItemError(UNREADABLE, f"{name}: {error.strerror or error}")
    return ItemError(CHANGED, f"{name} differs from when it was added")


def _open(path: str) -> AbstractContextManager[BinaryIO]:
    """Opening a named pipe that took the file's place would never return."""
    if not logins.is_url(path) and ((found := storage.describe(path)).problem or found.is_folder):
        raise ItemError(CHANGED)
    return storage.open_file(path)


class _Reader:
    """Keeps its place in one container, so that reading in scan order is one pass."""

    def __init__(self, file: BinaryIO, container: Container, stack: ExitStack) -> None:
        self._container, self._stack = container, stack.enter_context(ExitStack())
        self._video: tuple[tuple[int, int], str] | None = None
        self._inline: tuple[tuple[int, int] | None, dict[int, list[bytes]]] = None, {}
        self._rows: tuple[int, int, Iterator[Row]] | None = None
        if container.member and container.format in DIALECTS:
            with wacz.zip_errors():
                file = wacz.open_member(file, container.member)
        self._file = file
        if container.format == "parquet":
            from tagweave.sources.tables import parquet

            self._table = parquet.open_table(file)
        elif container.format == "mhtml":
            from tagweave.sources.bundles.mhtml import read_message

            self._parts = read_message(file)[1]
        elif container.format == "zim":
            from tagweave.sources.bundles.zim import open_zim

            self._zim = open_zim(container.path)
        elif container.format != "file":
            self._stream = Stream(file)

    def read(self, location: Location) -> bytes:
        if location.mark:
            return self._frame(location)
        with wacz.zip_errors():
            found = self._inline_images(location) if location.is_inline else [self._content(location)[0]]
        for data in found:
            if holds(location, data):
                return data
        raise ItemError(CHANGED)

    def _content(self, location: Location) -> tuple[bytes, bytes]:
        """The bytes, and their declared type."""
        kind = self._container.format
        if kind == "file":
            self._file.seek(0)
            return unzipped(self._file.read(max(limits.PAGE_BYTES, location.length + 1))), b""
        if kind == "parquet":
            return self._row(*location.position), b""
        if kind == "mhtml":
            part = next(islice(self._parts, location.position[0], None), None)
            return (part.data, part.content_type) if part else (b"", b"")
        if kind == "zim":
            from tagweave.sources.bundles.zim import content

            return content(self._zim, location.position[0])
        self._stream.move_to(location.position)
        if kind == "tar":  # A frame's length is its own, so the member's is the container's `member`.
            return self._stream.read(int(self._container.member or location.length)), b""
        record = read_record(self._stream, DIALECTS[kind])
        if isinstance(record, Damage):
            raise record.error
        response = parse_response(record)
        return decode_body(response).data, response.content_type

    def _frame(self, location: Location) -> bytes:
        if self._container.format == "file":
            return videos.read_still(self._container.path, location.mark)
        if self._video is None or self._video[0] != location.position:
            self._stack.close()
            with wacz.zip_errors():
                self._video = location.position, self._stack.enter_context(videos.as_file(self._content(location)[0]))
        return videos.read_still(self._video[1], location.mark)

    def _inline_images(self, location: Location) -> list[bytes]:
        from tagweave.sources.pages.attributes import data_uri_bytes, is_data_uri
        from tagweave.sources.pages.parsing import parse_page

        if self._inline[0] != location.position:
            by_length: dict[int, list[bytes]] = {}
            page = parse_page(*self._content(location))
            for uri in {uri for shown in page.images for uri in shown.references if is_data_uri(uri)}:
                data = data_uri_bytes(uri)
                by_length.setdefault(len(data), []).append(data)
            self._inline = location.position, by_length
        return self._inline[1].get(location.length, [])

    def _row(self, group: int, number: int) -> bytes:
        from tagweave.sources.tables import parquet

        if group >= self._table.num_row_groups or parquet.image_column(self._table) != self._container.member:
            return b""
        if self._rows is None or self._rows[0] != group or self._rows[1] > number:
            self._rows = group, 0, parquet.read_rows(self._table, self._container.member, group)
        _, at, rows = self._rows
        row = next(islice(rows, number - at, None), None)
        self._rows = group, number + 1, rows
        return (row and row.data) or b""
