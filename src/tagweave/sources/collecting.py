"""Turns pages, images and style sheets into rows, whatever kind of source they came from."""

import hashlib
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.locations import Container, write_location
from tagweave.sources.pages.attributes import css_urls, data_uri_bytes, is_data_uri
from tagweave.sources.pages.charsets import decode_page
from tagweave.sources.pages.parsing import CAPTION_CHARACTERS, Page, parse_page
from tagweave.sources.pictures import is_picture, probe
from tagweave.sources.tables import FALLBACK_SEPARATOR, INLINE_PREFIX, OTHER, SKIPPED, USED, Batch, Kind
from tagweave.sources.urls import Resolver

Place = tuple[Container, tuple[int, int]]
MakeResolver = Callable[[str | None, str], Resolver]  # From a page's base element and encoding.

TOO_SMALL = "too small"

_LINK, _IMAGE_LINK, _IMAGE = int(Kind.LINK), int(Kind.IMAGE_LINK), int(Kind.IMAGE)


class Capture(NamedTuple):
    """The first columns of most tables."""

    key: str
    address: str
    captured: str | None = None
    archive: str | None = None
    offset: int | None = None
    digest: str | None = None
    record_id: str | None = None


class Collector(Batch):
    """Each public method accounts for one record. Those that raise ItemError leave that to `skip`."""

    def __init__(self, min_size: int) -> None:
        super().__init__()
        self.min_size = min_size

    def skip(self, address: str, error: ItemError) -> None:
        self.rows["skipped"].append((address, error.reason, error.detail))
        self.outcomes[SKIPPED] += 1

    def other(self) -> None:
        self.outcomes[OTHER] += 1

    def image(
        self,
        capture: Capture,
        data: bytes,
        place: Place,
        *,
        path: str | None = None,
        caption: str | None = None,
        is_whole: bool = True,
    ) -> None:
        size = self._size(data)
        sha256 = hashlib.sha256(data).hexdigest()
        self.rows["images"].append((*capture, sha256, write_location(*place, data), path, caption, *size, is_whole))
        self.outcomes[USED] += 1

    def page(
        self, capture: Capture, body: bytes, content_type: bytes, host: str | None, place: Place, make: MakeResolver
    ) -> None:
        page = parse_page(body, content_type)
        resolver = make(page.base, page.encoding)
        self.rows["pages"].append((*capture, host, page.title, page.description, False))
        number = zlib.crc32(f"{capture.address} {capture.archive} {place[1]}".encode())
        self._links(capture, page, resolver, number)
        self._images(capture, page, resolver, number, place)
        for reference in dict.fromkeys(page.style_sheets):
            self._reference(capture, resolver, reference, Kind.STYLE_SHEET)
        self.outcomes[USED] += 1

    def style_sheet(self, capture: Capture, body: bytes, content_type: bytes, make: MakeResolver) -> None:
        css, encoding = decode_page(body[: limits.PAGE_BYTES], content_type)
        resolver = make(None, encoding)
        for reference, is_import in dict.fromkeys(css_urls(css)):
            self._reference(capture, resolver, reference, Kind.SHEET_IMPORT if is_import else Kind.SHEET_IMAGE)
        self.other()

    def _size(self, data: bytes) -> tuple[int, int]:
        width, height = probe(data)
        if width < self.min_size or height < self.min_size:
            raise ItemError(TOO_SMALL, f"{width} x {height}")
        return width, height

    def _reference(self, capture: Capture, resolver: Resolver, reference: str, kind: Kind) -> None:
        if target := resolver.key(reference):
            row = (capture.key, capture.captured, target, _fallbacks(resolver, reference), int(kind), 1, "", "", 0)
            self.rows["references"].append(row)

    def _links(self, capture: Capture, page: Page, resolver: Resolver, number: int) -> None:
        key, captured = capture.key, capture.captured
        rows: dict[str, list[Any]] = {}
        for reference, text in page.links:
            if not (target := resolver.key(reference)) or target == key:
                continue
            if row := rows.get(target):
                row[5] += 1
                row[6] = row[6] or text
            else:
                rows[target] = [key, captured, target, _fallbacks(resolver, reference), _LINK, 1, text, "", number]
        self.rows["references"] += map(tuple, rows.values())

    def _images(self, capture: Capture, page: Page, resolver: Resolver, number: int, place: Place) -> None:
        rows: dict[tuple[str, int], list[Any]] = {}
        inline: dict[str, str | None] = {}
        for shown in page.images:
            kind = _IMAGE_LINK if shown.is_link else _IMAGE
            for reference in shown.references:
                if is_data_uri(reference):
                    if reference not in inline:
                        inline[reference] = self._inline_image(capture, data_uri_bytes(reference), place)
                    target, fallbacks = inline[reference], None
                else:
                    target, fallbacks = resolver.key(reference), _fallbacks(resolver, reference)
                if not target or target == capture.key:
                    continue
                if row := rows.get((target, kind)):
                    row[5] += 1
                    if shown.caption not in row[6] and len(row[6]) < CAPTION_CHARACTERS:
                        row[6] = f"{row[6]} {shown.caption}".lstrip()
                    row[7] = row[7] or shown.nearby
                else:
                    start = [capture.key, capture.captured, target, fallbacks]
                    rows[target, kind] = [*start, kind, 1, shown.caption, shown.nearby, number]
        self.rows["references"] += map(tuple, rows.values())

    def _inline_image(self, page: Capture, data: bytes, place: Place) -> str | None:
        """Placeholders and icons are the rule among these, and are not worth listing."""
        if not is_picture(data):
            return None
        try:
            size = self._size(data)
        except ItemError as error:
            if error.reason != TOO_SMALL:
                self.skip(page.address, ItemError(error.reason, f"an image in a data URI: {error.detail}"))
            return None
        sha256 = hashlib.sha256(data).hexdigest()
        key = INLINE_PREFIX + sha256
        capture = Capture(key, key, page.captured, page.archive, page.offset)
        self.rows["images"].append((*capture, sha256, write_location(*place, data, True), None, None, *size, True))
        return key


def _fallbacks(resolver: Resolver, reference: str) -> str | None:
    return FALLBACK_SEPARATOR.join(resolver.fallbacks(reference)) or None
