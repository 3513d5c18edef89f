"""Reads HTML into its text and the elements that matter.

lxml calls a parser target for each tag and builds no tree: building one takes quadratic time on some markup.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from lxml import etree

from tagweave.errors import ItemError
from tagweave.sources import limits

METADATA_TAGS = {"base", "frame", "iframe", "link", "meta", "style", "title"}
MEDIA_TAGS = {"amp-anim", "amp-img", "embed", "image", "img", "input", "object", "source", "video"}
BACKGROUND_ATTRIBUTES = {
    "background", "data-background", "data-background-image", "data-bg", "data-bg-image", "data-bgset",
}  # fmt: skip
ROOT = -1
BLOCK = "\x1e"  # Stands between blocks of text. To `str.split` it is a space.

HIDDEN, MENU, HEADING = 1, 2, 4
_REGIONS = {
    **dict.fromkeys(["iframe", "noscript", "script", "select", "style", "svg", "template", "textarea"], HIDDEN),
    **dict.fromkeys(["rp", "rt", "title"], HIDDEN),
    **dict.fromkeys(["button", "footer", "nav"], MENU),
    **dict.fromkeys(["h1", "h2", "h3", "h4", "h5", "h6"], HEADING),
}
_KEPT_TAGS = {"a", "area", "figcaption", *METADATA_TAGS, *MEDIA_TAGS, *_REGIONS}
_KEPT_ATTRIBUTES = {"style", *BACKGROUND_ATTRIBUTES}
# These neither part words nor count as parents. Pages misnest formatting, and lxml lacks HTML5's void elements.
_TRANSPARENT_TAGS = {
    "abbr", "b", "big", "code", "em", "font", "i", "mark", "nobr", "s", "small", "strike", "strong", "tt", "u",
    "body", "head", "html", "embed", "source", "track", "wbr",
}  # fmt: skip
_INLINE_TAGS = {"a", "cite", "img", "kbd", "label", "q", "span", "sub", "sup", "time", "var"}
# The parser takes the content of these for text, but old sites keep links and images there.
_FALLBACK_TAG = re.compile(rb"<(/?)no(?:frames|embed)", re.IGNORECASE)
_ANCESTORS = 5
_CONTENT_CHARACTERS = 800


@dataclass(slots=True, eq=False)
class Element:
    """`start` and `end` index the document's `text`. An element is known by its start."""

    tag: str
    attributes: Mapping[str, str]
    ancestors: list[int]  # The nearest few, the parent last.
    regions: int  # Those that it lies inside.
    start: int
    end: int = 0
    content: str = ""  # Set for links, figure captions and hidden elements.


class Document:
    """`text` has the text nodes, and a space for each tag that parts words. Hidden elements are blank in it."""

    def __init__(self, text: list[str], elements: list[Element], ends: dict[int, int]) -> None:
        self.text, self.elements, self.ends = text, elements, ends
        for element in elements:
            element.end = element.start if element.tag in _TRANSPARENT_TAGS else ends.get(element.start, len(text))
        self.regions = [each for each in elements if each.tag in _REGIONS and not each.regions & _REGIONS[each.tag]]
        for element in self.outermost(HIDDEN):
            element.content = "".join(text[element.start : element.end])
            blank(text, element.start, element.end)
        self.links = [each for each in elements if each.tag in ("a", "area") and "href" in each.attributes]
        self.figcaptions = [each for each in elements if each.tag == "figcaption"]
        self._read_content(self.links)
        self._read_content(self.figcaptions)

    def outermost(self, region: int) -> list[Element]:
        return [element for element in self.regions if _REGIONS[element.tag] == region]

    def words(self, element: Element) -> str:
        return " ".join("".join(self.text[element.start : element.end]).split())[:_CONTENT_CHARACTERS]

    def _read_content(self, alike: list[Element]) -> None:
        for element, following in pairwise(alike):
            if element.end > following.start:  # It was left open.
                element.end = following.start
        for element in alike:
            element.content = self.words(element)


def read_document(markup: bytes) -> Document:
    """Takes UTF-8. Raises ItemError for a page beyond the limits."""
    if (tags := markup.count(b"<")) > limits.PAGE_TAGS:
        raise ItemError("page too complex", f"over the limit of {limits.PAGE_TAGS:,} tags")
    target = _Target(max_depth=limits.TAGS_TIMES_DEPTH // max(tags, 1))
    parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)  # For long data URIs.
    # Unlike browsers, the parser lets an unclosed div keep the menu around it open. It closes any other block.
    markup = markup.replace(b"<div", b"<blockquote").replace(b"</div", b"</blockquote")
    return Document(*etree.fromstring(_FALLBACK_TAG.sub(rb"<\1noscript", markup), parser))


def blank(text: list[str], start: int, end: int) -> None:
    text[start:end] = [" "] * (end - start)


def has_caption_class(attributes: Mapping[str, str]) -> bool:
    return "class" in attributes and "caption" in attributes["class"].lower()


class _Target:
    """lxml calls `start`, `data`, `end` and `close`. Every start gets its end, even where the page left that out."""

    def __init__(self, max_depth: int) -> None:
        self._max_depth, self._depth = max_depth, 0
        self._text: list[str] = []
        self._elements: list[Element] = []
        self._ends: dict[int, int] = {}
        self._open, self._regions = [ROOT], [0]
        self.data = self._text.append

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._depth > self._max_depth:
            raise ItemError("page too complex", f"nested deeper than the limit of {self._max_depth:,} levels")
        if tag in _KEPT_TAGS or (
            attributes and (has_caption_class(attributes) or not _KEPT_ATTRIBUTES.isdisjoint(attributes))
        ):
            regions = self._regions[-1]
            self._elements.append(Element(tag, attributes or {}, self._open[-_ANCESTORS:], regions, len(self._text)))
            if tag in _REGIONS:
                self._regions.append(regions | _REGIONS[tag])
        if tag not in _TRANSPARENT_TAGS:
            self._open.append(len(self._text))
            self._text.append(" " if tag in _INLINE_TAGS else BLOCK)

    def end(self, tag: str) -> None:
        self._depth -= 1
        if tag not in _TRANSPARENT_TAGS:
            self._text.append(" " if tag in _INLINE_TAGS else BLOCK)
            self._ends[self._open.pop()] = len(self._text)
            if tag in _REGIONS:
                self._regions.pop()

    def close(self) -> tuple[list[str], list[Element], dict[int, int]]:
        # Only the garbage collector frees a parser and its target, so the target lets go of the elements now.
        elements, self._elements = self._elements, []
        return self._text, elements, self._ends
