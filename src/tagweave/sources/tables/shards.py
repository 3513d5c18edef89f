"""Collects the images of WebDataset and Parquet shards. A row's address is its URL, or else its key."""

from collections.abc import Iterator
from typing import BinaryIO

from tagweave.errors import ItemError
from tagweave.sources.archives.stream import Stream
from tagweave.sources.collecting import Capture, Collector, Place
from tagweave.sources.pictures import is_picture
from tagweave.sources.pieces import SourceEntry
from tagweave.sources.printable import tidy
from tagweave.sources.storage.locations import Container
from tagweave.sources.suffixes import ARCHIVE_NAME, PICTURE_NAME
from tagweave.sources.tables import CAPTION_CHARACTERS, tar
from tagweave.sources.urls import canonical
from tagweave.sources.videos.clips import container_of
from tagweave.sources.videos.collecting import collect_video

_MOST_IMAGES_A_SAMPLE = 4


def scan_tar(collector: Collector, file: BinaryIO, entry: SourceEntry) -> Iterator[None]:
    """Yields after each sample."""
    stream, container = Stream(file), Container("tar", entry.path)
    for sample in tar.samples(tar.read_members(stream)):
        described: dict[str, str] = {}
        # img2dataset writes the image before its URL and caption, so the sample's images wait for its end.
        images: list[tuple[tar.Member, bytes]] = []
        is_one_image = True
        for member in sample:
            if isinstance(member.data, ItemError):
                collector.skip(f"{entry.address}#{member.name}".rstrip("#"), member.data)
            elif is_picture(member.data) or PICTURE_NAME.search(member.name) or container_of(member.data):
                images.append((member, member.data))
            elif ARCHIVE_NAME.search(member.name):
                collector.skip(f"{entry.address}#{member.name}", ItemError("archive inside an archive", "unpack it"))
            else:
                described |= tar.description(member)
                collector.other()
            if len(images) == _MOST_IMAGES_A_SAMPLE:
                _tar_images(collector, images, described, False, entry, stream, container)
                images, is_one_image = [], False
        _tar_images(collector, images, described, is_one_image and len(images) == 1, entry, stream, container)
        yield


def scan_parquet(collector: Collector, file: BinaryIO, entry: SourceEntry) -> Iterator[None]:
    """Yields after each row."""
    from tagweave.sources.tables import parquet

    table = parquet.open_table(file)
    if (column := parquet.image_column(table)) is None:
        raise ItemError("table without images", "no column holds image bytes")
    container = Container("parquet", entry.path, column)
    first_row = 0
    for group in range(table.num_row_groups):
        try:
            for number, row in enumerate(parquet.read_rows(table, column, group)):
                address = row.address or f"{entry.address}#{first_row + number}"
                if row.data:
                    capture = Capture(canonical(address), address, None, entry.address, first_row + number)
                    _row_image(collector, capture, row.data, (container, (group, number)), row.caption)
                else:
                    collector.skip(address, ItemError("row without an image", tidy(row.failure or "", 200)))
                yield
        except ItemError as error:
            collector.skip(entry.address, error)
        first_row += table.metadata.row_group(group).num_rows


def _tar_images(
    collector: Collector,
    images: list[tuple[tar.Member, bytes]],
    described: dict[str, str],
    is_alone: bool,
    entry: SourceEntry,
    stream: Stream,
    container: Container,
) -> None:
    for member, data in images:
        address = (described.get("url") or member.name.rpartition(".")[0]) if is_alone else ""
        address = address or member.name
        capture = Capture(canonical(address), address, None, entry.address, stream.offset_of(member.position))
        if is_picture(data) or not container_of(data):
            _row_image(collector, capture, data, (container, member.position), described.get("caption"))
            continue
        place = container._replace(member=str(len(data))), member.position
        caption = tidy(described.get("caption", ""), CAPTION_CHARACTERS)
        try:
            collect_video(collector, capture, data, place, caption=caption)
        except ItemError as error:
            collector.skip(address, error)


def _row_image(collector: Collector, capture: Capture, data: bytes, place: Place, caption: str | None) -> None:
    try:
        collector.image(capture, data, place, caption=tidy(caption or "", CAPTION_CHARACTERS) or None)
    except ItemError as error:
        collector.skip(capture.address, error)
