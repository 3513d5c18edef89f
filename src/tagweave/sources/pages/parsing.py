"""One HTML page to its title, its links, and the images that it shows."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.pages.attributes import css_urls, css_variables, is_data_uri, srcset_urls
from tagweave.sources.pages.charsets import as_utf8
from tagweave.sources.pages.context import Captions, Prose
from tagweave.sources.pages.document import (
    BACKGROUND_ATTRIBUTES,
    MEDIA_TAGS,
    METADATA_TAGS,
    Document,
    Element,
    read_document,
)
from tagweave.sources.printable import tidy
from tagweave.sources.suffixes import PICTURE_NAME

TITLE_CHARACTERS = 300
CAPTION_CHARACTERS = 500

_LINK_TEXT_CHARACTERS = 200
_IMAGE_TAGS = frozenset(["img", "image", "amp-img", "amp-anim", "video"])
_WORD_ATTRIBUTES = ("alt", "title", "aria-label", "data-caption")
_NO_URL = frozenset(["src", "alt", "title", "width", "height", "class", "border", "align", "id", "loading"])
# Each lazy loader has its own attribute, so names are matched loosely, and the value must look like a URL.
_SOURCE_ATTRIBUTE = re.compile(
    r"poster|data|(?:xlink:)?href|[\w-]{0,20}(?:src|lazy)|(?:data-)?(?:original|echo|url|full|hi-?res)"
    r"|data-(?:[\w-]{0,20}(?:image|img|file)(?:-url)?|src-?\w+)"
).fullmatch
_LIKE_A_URL = re.compile(r"(?![{\[])[^./?]*+[./?]").match
_IMAGE_PROPERTIES = frozenset(
    ["og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src", "image", "thumbnail"]
)
_REFRESH_URL = re.compile(r"""[^;,]*+[;,]\s*+(?:url\s*+=\s*+)?["']?([^"']+)""", re.IGNORECASE)
_MOST_URLS_AN_ELEMENT = 32
_PICTURE_STYLE = re.compile(r"url\(|background(?:-image)?\s*+:\s*+var\(", re.IGNORECASE)
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)")
_PLACEHOLDER_NAME = re.compile(
    r"(?:placeholder|blank|spacer|lazy|loading|loader|spinner|transparent)[^/]{0,40}\Z", re.I
)


@dataclass(slots=True)
class PageImage:
    """One element that shows an image, with every address that it offers for it."""

    references: list[str]
    caption: str = ""
    nearby: str = ""
    is_link: bool = False


@dataclass(slots=True)
class ParsedPage:
    """References are as the page wrote them."""

    encoding: str
    links: list[str] = field(default_factory=list)
    link_texts: list[str] = field(default_factory=list)
    title: str = ""
    description: str = ""
    base: str | None = None
    images: list[PageImage] = field(default_factory=list)
    style_sheets: list[str] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)  # The CSS ones that hold a URL.

    def add_link(self, reference: str, text: str = "") -> None:
        self.links.append(reference)
        self.link_texts.append(text)


def parse_page(body: bytes, content_type: bytes = b"") -> ParsedPage:
    """Raises ItemError for a page beyond the limits."""
    if len(body) > limits.PAGE_BYTES:
        raise ItemError("page too large", limits.over(limits.PAGE_BYTES))
    markup, encoding = as_utf8(body, content_type)
    page, document = ParsedPage(encoding), read_document(markup)
    picture_links = set()
    for link in document.links:
        if _names_picture(href := link.attributes["href"]):
            picture_links.add(link)
        else:
            page.add_link(href, link.content[:_LINK_TEXT_CHARACTERS])
    _read_metadata(page, [element for element in document.elements if element.tag in METADATA_TAGS])
    images = [
        element
        for element in document.elements
        if element.tag in MEDIA_TAGS or element in picture_links or _has_background(element)
    ]
    if len(images) > limits.PAGE_IMAGES:
        raise ItemError("page too complex", f"over the limit of {limits.PAGE_IMAGES:,} images")
    if images:
        _read_images(page, document, images, picture_links)
    return page


def _read_metadata(page: ParsedPage, elements: list[Element]) -> None:
    metadata: dict[str, str] = {}
    images = []
    for element in elements:
        tag, get = element.tag, element.attributes.get
        if tag == "meta":
            name = (get("property") or get("name") or get("itemprop") or get("http-equiv") or "").strip().lower()
            if content := get("content"):
                metadata.setdefault(name, content)
                if name in _IMAGE_PROPERTIES:
                    images.append(content)
        elif tag == "link":
            relations = get("rel", "").lower().split()
            if "stylesheet" in relations:
                page.style_sheets.append(get("href", ""))
            elif "image_src" in relations:
                images.append(get("href", ""))
        elif tag == "title":
            page.title = page.title or tidy(element.content, TITLE_CHARACTERS)
        elif tag == "style":
            page.variables |= css_variables(element.content)
            for url, is_import in css_urls(element.content):
                page.style_sheets.append(url) if is_import else page.images.append(PageImage([url]))
        elif tag == "base":
            page.base = page.base or get("href")
        else:
            page.add_link(get("src", ""))
    page.title = page.title or tidy(metadata.get("og:title", ""), TITLE_CHARACTERS)
    page.description = tidy(metadata.get("description") or metadata.get("og:description", ""), CAPTION_CHARACTERS)
    if images:
        alt = metadata.get("og:image:alt") or metadata.get("twitter:image:alt", "")
        page.images.append(PageImage(images, tidy(alt, CAPTION_CHARACTERS)))
    if refresh := _REFRESH_URL.match(metadata.get("refresh", "")):
        page.add_link(refresh[1])


def _read_images(page: ParsedPage, document: Document, images: list[Element], picture_links: set[Element]) -> None:
    captions, prose = Captions(document, images), Prose(document, images)
    sources: dict[int, list[str]] = {}  # Those of a `picture`, until its `img` comes.
    image_links: dict[Element | None, PageImage] = {}
    stand_ins = _shared_sources(images)
    for element in images:
        attributes = element.attributes
        if element.tag in ("source", "video") and attributes.get("src"):
            page.add_link(attributes["src"])  # A video is a page.
        if element.tag == "source":
            if any(name.endswith("srcset") for name in attributes):
                sources.setdefault(element.ancestors[-1], []).extend(_references(element, True))
            continue
        references = _references(element, _shows_image(element))
        if page.variables and "var(" in attributes.get("style", ""):
            references += filter(None, map(page.variables.get, _VARIABLE.findall(attributes["style"])))
        if _stands_in(element, references, stand_ins):
            page.placeholders += [] if is_data_uri(references[0]) else references[:1]
            references = [reference for reference in references if reference != references[0]]
        if sources and element.tag == "img":
            for box in element.ancestors[-2:]:
                references += sources.pop(box, [])
        is_image_link = element in picture_links
        if not references and not is_image_link:
            continue
        link, figure_caption = captions.link_and_caption(element)
        caption, nearby = _caption(element, link, figure_caption), prose.nearby(element)
        if references:
            page.images.append(PageImage(references[:_MOST_URLS_AN_ELEMENT], caption, nearby))
        if is_image_link:
            image_links[element] = PageImage([attributes["href"]], caption, nearby, is_link=True)
            page.images.append(image_links[element])
        elif linked := image_links.pop(link, None):
            linked.caption = _merged(caption, linked.caption)  # A thumbnail's words describe its target.
    page.images += [PageImage(references) for references in sources.values()]


def _shared_sources(images: list[Element]) -> set[str]:
    """Those that several elements have, each beside another image of its own."""
    counts = Counter(element.attributes.get("src") for element in images if len(element.attributes) > 1)
    others: dict[str, set[str]] = defaultdict(set)
    for element in images:
        if (source := element.attributes.get("src")) and counts[source] > 1:
            others[source].update(islice(filter(source.__ne__, _references(element, True)), 1))
    return {source for source, own in others.items() if len(own) > 1}


def _stands_in(element: Element, references: list[str], shared: set[str]) -> bool:
    """Whether the element's `src` only keeps the place for another of its `references`."""
    if len(references) < 2 or references[0] != (source := element.attributes.get("src")) or len(set(references)) < 2:
        return False
    is_lazy = any(
        name not in ("src", "srcset") and ("src" in name or name.startswith(("data-", "style")))
        for name in element.attributes
    )
    return is_lazy and (is_data_uri(source) or source in shared or _PLACEHOLDER_NAME.search(source) is not None)


def _shows_image(element: Element) -> bool:
    get = element.attributes.get
    if element.tag == "input":
        return get("type", "").lower() == "image"
    if element.tag in ("object", "embed"):
        return get("type", "").startswith("image/") or _names_picture(get("data") or get("src", ""))
    return element.tag in _IMAGE_TAGS


def _has_background(element: Element) -> bool:
    attributes = element.attributes
    return (
        not BACKGROUND_ATTRIBUTES.isdisjoint(attributes)
        or _PICTURE_STYLE.search(attributes.get("style", "")) is not None
    )


def _names_picture(reference: str) -> bool:
    return PICTURE_NAME.search(reference) is not None or reference[:10].lower() == "data:image"


def _references(element: Element, is_image: bool) -> list[str]:
    attributes = element.attributes
    references = [attributes["src"]] if is_image and element.tag != "video" and attributes.get("src") else []
    for name in sorted(attributes.keys() - _NO_URL):
        value = attributes[name]
        if name == "style":
            references += [url for url, _ in css_urls(value)] if "(" in value else []
        elif name == "data-bgset" or (is_image and name.endswith("srcset")):
            references += srcset_urls(value)
        elif name in BACKGROUND_ATTRIBUTES:
            references += [url for url, _ in css_urls(value)] or ([value] if _LIKE_A_URL(value) else [])
        elif is_image and _SOURCE_ATTRIBUTE(name) and _LIKE_A_URL(value):
            references.append(value)
    return references


def _caption(element: Element, link: Element | None, figure_caption: str) -> str:
    caption = ""
    for name in _WORD_ATTRIBUTES:
        if value := element.attributes.get(name):
            caption = _merged(caption, tidy(value, CAPTION_CHARACTERS))
    return _merged(_merged(caption, link.content if link else ""), figure_caption)


def _merged(first: str, second: str) -> str:
    """Both texts, unless one repeats the other."""
    if not first or not second:
        return first or second
    return first if f" {second} " in f" {first} " else second if f" {first} " in f" {second} " else f"{first} {second}"
