"""The words that go with an image: its caption, the heading that it falls under, and the prose around it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import attrgetter

from tagweave.sources.pages.document import (
    BLOCK,
    HEADING,
    HIDDEN,
    MENU,
    ROOT,
    Document,
    Element,
    blank,
    has_caption_class,
)

_BYTES_A_SIDE = 300
_HEADING_BYTES = 200
_LONGEST_WORD = 30
_NEAR_LEVELS = 3
_MENU_LINKS = 3
_NODES_A_CARD = 200
_MENU_SEPARATOR = re.compile(r"\s*+(?:(?:[^\w,]|[\d_])\s*+){0,6}")  # Such as `|` or `»`, but no word or comma.


class Captions:
    """Finds the link around an image, and the caption of its figure."""

    def __init__(self, document: Document, images: list[Element]) -> None:
        self._links = {link.start: link for link in document.links}
        self._figcaptions = {caption.ancestors[-1]: caption.content for caption in reversed(document.figcaptions)}
        self._classed: dict[int, list[str]] = defaultdict(list)
        starts = [image.start for image in images]

        def holds_an_image(box: int) -> bool:
            return bisect_left(starts, box) < bisect_left(starts, document.ends.get(box, box))

        for element in document.elements:
            if has_caption_class(element.attributes):
                parent = element.ancestors[-1]
                if holds_an_image(parent) and not holds_an_image(element.start) and (words := document.words(element)):
                    self._classed[parent].append(words)

    def link_and_caption(self, image: Element) -> tuple[Element | None, str]:
        link = None
        for level, box in enumerate(_boxes(image)):
            if link is None and box in self._links and self._links[box].end > image.start:
                link = self._links[box]
            if box in self._figcaptions:
                return link, self._figcaptions[box]
            # Of several captions side by side, none is known to be a given image's.
            if level <= _NEAR_LEVELS and len(self._classed.get(box, ())) == 1:
                return link, self._classed[box][0]
        return link, ""


class Prose:
    """A document's text without its menus, as single-spaced UTF-8 with one block a line."""

    def __init__(self, document: Document, images: list[Element]) -> None:
        self._ends = document.ends
        text = document.text.copy()
        for start, end in _menus(document):
            blank(text, start, end)
        self._cards = _cards(text, document, images)
        for box in self._cards:
            text[box : self._ends[box]] = [BLOCK] * (self._ends[box] - box)
        headings = (heading for heading in document.outermost(HEADING) if not heading.regions & MENU)
        self._headings = [heading for heading in headings if "".join(text[heading.start : heading.end]).strip()]
        marks = {len(text), *(each.start for each in images + self._headings), *(each.end for each in self._headings)}
        self._text = bytearray()
        self._position: dict[int, int] = {}  # Of each of these marks in the document's text.
        previous = 0
        for mark in sorted(marks):
            if lines := _lines(text[previous:mark]):
                self._text += lines.encode() + b"\n"
            self._position[mark], previous = len(self._text), mark

    def nearby(self, image: Element) -> str:
        """The image's heading, its own card, and the words on both sides of it within that section."""
        if image.regions & MENU:
            return ""
        heading, following = self._headings_around(image)
        start = body = 0
        if heading:
            start = self._position[heading.start]
            # A heading that was never closed swallows the prose after it.
            body = self._word_start(start + _HEADING_BYTES, start, self._position[heading.end])
        end = self._position[following.start] if following else len(self._text)
        at = max(self._position[image.start], body)
        first, last = self._word_start(at - _BYTES_A_SIDE, body, at), self._word_start(at + _BYTES_A_SIDE, at, end)
        card = next((self._cards[box] for box in _boxes(image) if box in self._cards), "")
        nearby = self._text[start:body], self._text[first:at], card.encode(), self._text[at:last]
        return b"\n".join(filter(None, (part.strip() for part in nearby))).decode(
            errors="ignore"
        )  # A cut may split a character.

    def _headings_around(self, image: Element) -> tuple[Element | None, Element | None]:
        """The heading of the image's section, and that of the next."""
        index = bisect_right(self._headings, image.start, key=attrgetter("start"))
        above = self._headings[index - 1] if index else None
        following, after_that, *_ = *self._headings[index : index + 2], None, None
        # In a card or a teaser the image comes first, and the heading that follows it is its own.
        if following and self._position[following.start] == self._position[image.start]:
            for box in _boxes(image)[: _NEAR_LEVELS + 1]:
                if self._ends.get(box, box) >= following.end and (above is None or box > above.start):
                    return following, after_that
        return above, following

    def _word_start(self, wanted: int, least: int, most: int) -> int:
        """The start of the word at `wanted`, within bounds. Scripts without spaces are cut anywhere."""
        if wanted >= most:
            return max(most, least)
        if wanted <= least:
            return least
        if (space := max(self._text.rfind(gap, max(wanted - _LONGEST_WORD, least), wanted) for gap in b" \n")) >= 0:
            return space + 1
        return least if wanted - least < _LONGEST_WORD else wanted


def _cards(text: list[str], document: Document, images: list[Element]) -> dict[int, str]:
    """The boxes that hold one image and a few words, which are that image's alone. By their starts."""
    shown = [image for image in images if image.tag not in ("a", "source") and not image.regions & HIDDEN]
    starts, cards = [image.start for image in shown], {}
    for image in shown if len(shown) > 1 else ():
        own = None
        for box in _boxes(image):
            if (end := document.ends.get(box, box)) > box:
                if bisect_left(starts, end) - bisect_left(starts, box) > 1 or end - box > _NODES_A_CARD:
                    break
                if len(lines := _lines(text[box:end])) > _BYTES_A_SIDE:
                    break
                own = box, lines
        if own and own[1]:
            cards[own[0]] = own[1]
    return cards


def _lines(text: list[str]) -> str:
    return "\n".join(filter(None, (" ".join(block.split()) for block in "".join(text).split(BLOCK))))


def _menus(document: Document) -> list[tuple[int, int]]:
    """Whatever its markup, a run of three links with no prose between them is a menu too."""
    runs: list[list[Element]] = []
    for link in document.links:
        if link.content and not link.regions:
            if runs and _MENU_SEPARATOR.fullmatch("".join(document.text[runs[-1][-1].end : link.start])):
                runs[-1].append(link)
            else:
                runs.append([link])
    marked = [(menu.start, menu.end) for menu in document.outermost(MENU)]
    return marked + [(run[0].start, run[-1].end) for run in runs if len(run) >= _MENU_LINKS]


def _boxes(element: Element) -> list[int]:
    """The element and those around it, from the inside out."""
    return [element.start, *(box for box in reversed(element.ancestors) if box != ROOT)]
