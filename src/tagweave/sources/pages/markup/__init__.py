"""Reads HTML in one linear pass, without building a tree: a DOM costs several times the rest of the scan."""

import html
import re
from functools import lru_cache
from html.entities import html5
from typing import NamedTuple

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.pages.markup import kernel
from tagweave.sources.pages.markup.elements import TOO_DEEP, Text

# As in an attribute: `&copy=2` in a query is no entity.
_ENTITY = re.compile(r"&(?!amp;)(#[0-9]{1,8}+;?|#[xX][0-9a-fA-F]{1,8}+;?|[a-zA-Z][a-zA-Z0-9]{1,31}+(?:;|(?!=)))")


class Element(NamedTuple):
    """An image, a link to one, something with a background, a frame, or a part of the page's head.

    `number`, `parent`, `grandparent` and `link` identify elements; `content` is a title's or a style's.
    """

    tag: str
    link_text: str
    caption: str
    nearby: str
    content: str
    attributes: dict[str, str]
    number: int
    parent: int
    grandparent: int
    link: int


class Markup(NamedTuple):
    links: list[str]
    link_texts: list[str]
    elements: list[Element]


def read_markup(markup: bytes) -> Markup:
    """Takes UTF-8. Raises ItemError for a page beyond the limits."""
    if (tag_count := markup.count(b"<")) > limits.PAGE_TAGS:
        raise ItemError("page too complex", f"over the limit of {limits.PAGE_TAGS:,} tags")
    status, link_bytes, reported_bytes, family = kernel.run(markup, tag_count)
    if status == TOO_DEEP:
        raise ItemError("page too complex", f"nested deeper than the limit of {limits.NESTING_DEPTH:,} levels")
    if status == kernel.TOO_MANY_IMAGES:
        raise ItemError("page too complex", f"over the limit of {limits.PAGE_IMAGES:,} images")
    links = _decoded(link_bytes).split("\0")
    elements = []
    for record, relatives in zip(_decoded(reported_bytes).split("\1"), family.tolist(), strict=False):
        fields = record.split("\0")
        # Backwards, because the first of two attributes with one name counts.
        attributes = dict(zip(fields[-2:4:-2], fields[:4:-2], strict=True))
        elements.append(Element._make([*fields[:5], attributes, *relatives]))
    return Markup(links[:-1:2], links[1::2], elements)


def _decoded(data: Text) -> str:
    text = str(data.data, "utf-8", "ignore")  # A window of text may end inside a character.
    return _ENTITY.sub(lambda entity: _character(entity[1]), text).replace("&amp;", "&") if "&" in text else text


@lru_cache(maxsize=4096)
def _character(name: str) -> str:
    character = html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")
    return "&amp;" if character == "&" else character
