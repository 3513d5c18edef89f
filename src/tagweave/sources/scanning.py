"""Reads one piece of a source into tables."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import BinaryIO

import polars as pl

from tagweave import logins
from tagweave.errors import ItemError
from tagweave.sources import limits, storage, videos
from tagweave.sources.archives import wacz
from tagweave.sources.archives.captures import collect_record, is_post_for
from tagweave.sources.archives.http import unzipped
from tagweave.sources.archives.records import DIALECTS, Damage, Record, extent, read_records
from tagweave.sources.archives.stream import Stream
from tagweave.sources.collecting import Capture, Collector
from tagweave.sources.folders import mirrors
from tagweave.sources.folders.own_outputs import is_report
from tagweave.sources.formats import format_of_file
from tagweave.sources.metadata.words import caption_of
from tagweave.sources.pieces import PASSED_OVER, Beside, Piece, SourceEntry
from tagweave.sources.printable import printable_name
from tagweave.sources.rows import Kind
from tagweave.sources.storage.locations import Container
from tagweave.sources.suffixes import PAGE_NAME, PICTURE_NAME, VIDEO_NAME
from tagweave.sources.tables import shards
from tagweave.sources.videos.collecting import collect_clip

BATCH_ROWS = 200_000

_RECORDS_BETWEEN_CHECKS = 16
_LIVE_PHOTO_SECONDS = 4


def scan(
    piece: Piece, min_size: int, advance: Callable[[int], None] | None = None
) -> Iterator[dict[str, pl.DataFrame]]:
    """Batches of the tables in `rows.SCHEMAS`; at least one. `advance` is told of the bytes as they are read."""
    collector = Collector(min_size, piece.beside)
    for entry in piece.entries:
        reported = 0
        for read in _scan_entry(collector, entry):
            if advance and (read := min(read, entry.size)) > reported:
                advance(read - reported)
                reported = read
            if len(collector) >= BATCH_ROWS:
                yield collector.take()
        if advance:
            advance(entry.size - reported)
    yield collector.take()


def _scan_entry(collector: Collector, entry: SourceEntry) -> Iterator[int]:
    """Yields now and then, with how far the file has been read."""
    try:
        if entry.kind == "skipped":
            raise ItemError(entry.reason, entry.detail)
        if entry.kind == "folder":
            _folder_page(collector, entry)
            return
        with storage.open_file(entry.path) as file:
            for count, _ in enumerate(scan_file(collector, file, entry)):
                if count % _RECORDS_BETWEEN_CHECKS == 0:
                    yield file.tell()
        yield entry.size
    except ItemError as error:
        collector.skip(entry.address, error)
    except OSError as error:
        collector.skip(entry.address, ItemError(storage.UNREADABLE, error.strerror or str(error)))


def scan_file(collector: Collector, file: BinaryIO, entry: SourceEntry) -> Iterator[None]:
    """Yields after each record. Raises ItemError if the file as a whole is of no use."""
    kind = format_of_file(file)
    if entry.kind == "listed":
        if kind not in ("picture", "video"):
            raise ItemError("not an image", "a table lists it, but it is none" if entry.size else "it is empty")
        _loose_file(collector, file, entry, kind)
    elif kind in DIALECTS:
        yield from _scan_records(collector, file, Container(kind or "", entry.path), entry.address)
    elif kind == "wacz":
        yield from _scan_package(collector, file, entry)
    elif kind == "tar":
        yield from shards.scan_tar(collector, file, entry)
    elif kind == "parquet":
        yield from shards.scan_parquet(collector, file, entry)
    elif kind == "mhtml":
        from tagweave.sources.bundles.mhtml import scan_mhtml

        yield from scan_mhtml(collector, file, entry)
    elif kind == "zim":
        from tagweave.sources.bundles.zim import scan_zim

        yield from scan_zim(collector, entry)
    elif entry.kind == "archive" and entry.path.lower().endswith(".zip") and storage.is_in_a_zip(entry.path):
        raise ItemError("archive inside an archive", "unpack it")
    elif entry.kind == "archive":
        raise ItemError("damaged archive", "its bytes are not what its name says" if entry.size else "it is empty")
    else:
        _loose_file(collector, file, entry, kind)


def _scan_records(collector: Collector, file: BinaryIO, container: Container, archive: str) -> Iterator[None]:
    """Each record waits for the next, since its request may come before it or after."""
    stream = Stream(file)
    records = (
        (each, None if isinstance(each, Damage) else extent(stream, each))
        for each in read_records(stream, DIALECTS[container.format])
    )
    before = None
    for (record, place), (after, _) in pairwise(chain(records, [(None, None)])):
        if isinstance(record, Damage):
            detail = f"{archive}: {record.error.detail}" if record.url else record.error.detail
            collector.skip(record.url or archive, ItemError(record.error.reason, detail))
        elif record and place:
            is_posted = any(is_post_for(other, record) for other in (before, after) if isinstance(other, Record))
            collect_record(collector, record, container, archive, *place, is_posted)
        before = record
        yield


def _scan_package(collector: Collector, file: BinaryIO, entry: SourceEntry) -> Iterator[None]:
    for name in wacz.archive_members(file):
        archive = f"{entry.address}#{name}"
        try:
            with wacz.zip_errors():
                member = wacz.open_member(file, name)
                kind = format_of_file(member)
                if kind == "wacz":
                    raise ItemError("archive inside an archive", "unpack it")
                if kind is None or kind not in DIALECTS:
                    raise ItemError("damaged archive", "its bytes are not what its name says")
                yield from _scan_records(collector, member, Container(kind, entry.path, name), archive)
        except ItemError as error:
            collector.skip(archive, error)


def _folder_page(collector: Collector, entry: SourceEntry) -> None:
    capture = Capture(mirrors.folder_key(entry.path), entry.address)
    title = entry.address.rpartition("/")[2].strip(".")
    collector.rows["pages"].append((*capture, None, title, "", True))
    _refer_from_folder(collector, entry, capture.key, Kind.LINK)


def _loose_file(collector: Collector, file: BinaryIO, entry: SourceEntry, kind: str | None) -> None:
    name = entry.path.rpartition("/")[2]
    capture, place = Capture(mirrors.file_key(entry.path), entry.address), (Container("file", entry.path), (0, 0))
    make_resolver = partial(mirrors.MirrorResolver, entry.path, entry.root)
    is_named_picture = PICTURE_NAME.search(name) is not None and not PAGE_NAME.search(name)
    # A table cannot hold a path that is not UTF-8.
    is_plain = not logins.is_url(entry.path) and printable_name(entry.path) == entry.path
    path = entry.path if is_plain and not storage.is_in_a_zip(entry.path) else None
    beside = collector.beside.get(entry.path, Beside())
    caption = caption_of([entry.detail, beside.caption]) if beside.caption else entry.detail or None
    if kind == "video":
        clip = videos.read_clip(entry.path)
        if clip and clip.seconds <= _LIVE_PHOTO_SECONDS and beside.has_still:
            raise ItemError(PASSED_OVER, "the moving part of a Live Photo")
        collect_clip(collector, capture, clip, place, mirrors.host_of_file(entry.path, entry.root), path, caption or "")
        _add_other_keys(collector, entry, capture)
        _refer_from_folder(collector, entry, capture.key, Kind.LINK)
    elif kind == "picture":
        _add_other_keys(collector, entry, capture)
        collector.image(capture, _read(file, entry, limits.FILE_BYTES), place, path=path, caption=caption)
        _refer_from_folder(collector, entry, capture.key, Kind.IMAGE)
    elif VIDEO_NAME.search(name):
        raise ItemError("damaged video", "its name says video, but its bytes do not" if entry.size else "it is empty")
    elif is_named_picture:
        raise ItemError("not an image", "its name says image, but its bytes do not" if entry.size else "it is empty")
    elif kind == "page" or PAGE_NAME.search(name):
        # Listing a folder passes over reports, but one may be named as a source, or lie in remote storage.
        if is_report(page := _read(file, entry, limits.PAGE_BYTES)):
            collector.other()
            return
        collector.page(capture, page, b"", mirrors.host_of_file(entry.path, entry.root), place, make_resolver)
        _add_other_keys(collector, entry, capture)
    elif ".css" in name:
        collector.style_sheet(capture, _read(file, entry, limits.PAGE_BYTES), b"", make_resolver)
        _add_other_keys(collector, entry, capture)
    else:
        collector.other()


def _read(file: BinaryIO, entry: SourceEntry, limit: int) -> bytes:
    if entry.size > limit:
        raise ItemError("file too large", f"{entry.size:,} bytes, {limits.over(limit)}")
    file.seek(0)
    return unzipped(file.read(entry.size or limit))


def _add_other_keys(collector: Collector, entry: SourceEntry, capture: Capture) -> None:
    collector.rows["redirects"] += [
        (key, capture.key, None) for key in sorted(mirrors.other_keys(entry.path, entry.root))
    ]


def _refer_from_folder(collector: Collector, entry: SourceEntry, key: str, kind: Kind) -> None:
    if entry.in_folder_page:
        folder = mirrors.folder_key(entry.path.rpartition("/")[0])
        collector.refer((folder, None, zlib.crc32(entry.address.encode())), [key], [None], [int(kind)], [""], [""])
