"""Turns pages, images and style sheets into rows, whatever kind of source they came from."""

import hashlib
import zlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.metadata.words import caption_of, embedded_words
from tagweave.sources.pages.attributes import css_urls, data_uri_bytes, is_data_uri
from tagweave.sources.pages.charsets import as_utf8
from tagweave.sources.pages.parsing import PageImage, ParsedPage, parse_page
from tagweave.sources.pictures import is_picture, probe
from tagweave.sources.pictures.formats import media_type
from tagweave.sources.pieces import Beside
from tagweave.sources.rows import FALLBACK_SEPARATOR, INLINE_PREFIX, OTHER, SKIPPED, USED, Kind, Referrer, RowBuffer
from tagweave.sources.storage.locations import Container, write_location
from tagweave.sources.urls import Resolver

Place = tuple[Container, tuple[int, int]]
MakeResolver = Callable[[str | None, str], Resolver]  # From a page's base element and encoding.

TOO_SMALL = "too small"

_IMAGE_LINK, _IMAGE = int(Kind.IMAGE_LINK), int(Kind.IMAGE)


class Capture(NamedTuple):
    """The first columns of most tables."""

    key: str
    address: str
    captured: str | None = None
    archive: str | None = None
    offset: int | None = None
    digest: str | None = None
    record_id: str | None = None
    length: int | None = None  # Of the record in its archive.

    def as_referrer(self, place: Place) -> Referrer:
        return self.key, self.captured, zlib.crc32(f"{self.address} {self.archive} {place[1]}".encode())


class Collector(RowBuffer):
    """Each public method but `part` accounts for one record. Those that raise ItemError leave that to `skip`."""

    def __init__(self, min_size: int, beside: Mapping[str, Beside] = {}) -> None:
        super().__init__()
        self.min_size, self.beside = min_size, beside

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
        self.part(capture, data, place, path, caption, is_whole)
        self.outcomes[USED] += 1

    def part(
        self,
        capture: Capture,
        data: bytes,
        place: Place,
        path: str | None = None,
        caption: str | None = None,
        is_whole: bool = True,
        is_inline: bool = False,
        mark: str = "",
    ) -> None:
        """An image that is no record of its own."""
        size, sha256 = self._size(data), hashlib.sha256(data).hexdigest()
        if words := embedded_words(data):
            caption = caption_of([caption, *words])
        location = write_location(*place, data, is_inline, mark)
        self.rows["images"].append((*capture, sha256, location, media_type(data), path, caption, *size, is_whole))

    def page(
        self, capture: Capture, body: bytes, content_type: bytes, host: str | None, place: Place, make: MakeResolver
    ) -> None:
        page = parse_page(body, content_type)
        resolver = make(page.base, page.encoding)
        self.rows["pages"].append((*capture, host, page.title, page.description, False))
        referrer = capture.as_referrer(place)
        self._refer(referrer, resolver, page.links, Kind.LINK, page.link_texts)
        self._refer(referrer, resolver, list(dict.fromkeys(page.style_sheets)), Kind.STYLE_SHEET)
        self._refer(referrer, resolver, list(dict.fromkeys(page.placeholders)), Kind.PLACEHOLDER)
        if page.images:
            self._images(referrer, capture, page, resolver, place)
        self.outcomes[USED] += 1

    def style_sheet(self, capture: Capture, body: bytes, content_type: bytes, make: MakeResolver) -> None:
        css, encoding = as_utf8(body[: limits.PAGE_BYTES], content_type)
        resolver, urls = make(None, encoding), dict.fromkeys(css_urls(css.decode(errors="replace")))
        for kind, imports in (Kind.SHEET_IMAGE, False), (Kind.SHEET_IMPORT, True):
            references = [url for url, is_import in urls if is_import == imports]
            self._refer((capture.key, capture.captured, 0), resolver, references, kind)
        self.other()

    def _size(self, data: bytes) -> tuple[int, int]:
        width, height = probe(data)
        if width < self.min_size or height < self.min_size:
            raise ItemError(TOO_SMALL, f"{width} x {height}")
        return width, height

    def _refer(
        self, referrer: Referrer, resolver: Resolver, references: list[str], kind: Kind, texts: list[str] | None = None
    ) -> None:
        if references:
            blank, kinds = [""] * len(references), [int(kind)] * len(references)
            self.refer(
                referrer, resolver.keys(references), _fallbacks(resolver, references), kinds, texts or blank, blank
            )

    def _images(self, referrer: Referrer, capture: Capture, page: ParsedPage, resolver: Resolver, place: Place) -> None:
        """A spacer may be shown a thousand times: a repeat is kept only for a new caption, or as a link to count."""
        first: dict[tuple[str, str, int], PageImage] = {}
        for number, shown in enumerate(page.images, 1):
            for reference in shown.references:
                name = reference, shown.caption, number if shown.is_link else 0
                if name not in first or not first[name].nearby:
                    first[name] = shown
        references = [name[0] for name in first]
        keys = resolver.keys(references)
        inline: dict[str, str] = {}
        for index, reference in enumerate(references):
            if not keys[index] and is_data_uri(reference):
                if reference not in inline:
                    inline[reference] = self._inline_image(capture, data_uri_bytes(reference), place)
                keys[index] = inline[reference]
        kinds = [_IMAGE_LINK if shown.is_link else _IMAGE for shown in first.values()]
        captions, nearby = [name[1] for name in first], [shown.nearby for shown in first.values()]
        self.refer(referrer, keys, _fallbacks(resolver, references), kinds, captions, nearby)

    def _inline_image(self, page: Capture, data: bytes, place: Place) -> str:
        """Placeholders and icons are the rule among these, and are not worth listing."""
        key = INLINE_PREFIX + hashlib.sha256(data).hexdigest()
        capture = Capture(key, key, page.captured, page.archive, page.offset, length=page.length)
        try:
            if is_picture(data):
                self.part(capture, data, place, is_inline=True)
                return key
        except ItemError as error:
            if error.reason != TOO_SMALL:
                self.skip(page.address, ItemError(error.reason, f"an image in a data URI: {error.detail}"))
        return ""


def _fallbacks(resolver: Resolver, references: list[str]) -> list[str | None]:
    if not resolver.has_fallbacks(references):
        return [None] * len(references)
    return [FALLBACK_SEPARATOR.join(resolver.fallbacks(reference)) or None for reference in references]
