"""One HTML page to its title, its links, and the images that it shows."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, create_tag

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.pages import prose
from tagweave.sources.pages.attributes import css_urls, srcset_urls
from tagweave.sources.pages.charsets import decode_page
from tagweave.sources.pages.complexity import check_complexity
from tagweave.sources.text import tidy
from tagweave.sources.urls import PICTURE_NAME

TITLE_CHARACTERS = 300
CAPTION_CHARACTERS = 500
ANCHOR_CHARACTERS = 100

_ROLES = {
    "link": "a area",
    "image": "img source video input object embed image",
    "frame": "frame iframe",
    "head": "meta link base title",
    "style": "style",
    "heading": "h1 h2 h3 h4 h5 h6",
    "caption": "figcaption",
    "inline": "b i em strong u mark wbr",
    "unread": "script noscript nav footer select button textarea noframes noembed svg rt",
}
_ROLE_OF_TAG = {create_tag(tag).tag_id: role for role, tags in _ROLES.items() for tag in tags.split()}
_SOURCE_ATTRIBUTE = re.compile(
    r"src|poster|data|(?:xlink:)?href|lowsrc|(?:data-)?(?:[\w-]*(?:src|lazy)|original|echo|url|full|hi-?res)"
    r"|data-(?:[\w-]*(?:image|img|file)(?:-url)?|src-?\w+)"
).fullmatch
_BACKGROUND_ATTRIBUTES = ("background", "data-bg", "data-background", "data-background-image", "data-bg-image")
_HAS_BACKGROUND = ",".join(f"[{name}]" for name in (*_BACKGROUND_ATTRIBUTES, "data-bgset"))
_IMAGE_PROPERTIES = frozenset(
    ["og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src", "image", "thumbnail"]
)
_REFRESH_URL = re.compile(r"""[;,]\s*+(?:url\s*+=\s*+)?["']?([^"']+)""", re.IGNORECASE)
_MOST_URLS_AN_ELEMENT = 32


class Link(NamedTuple):
    reference: str
    text: str


@dataclass(slots=True)
class Shown:
    """One element that shows an image, with every address that it offers for it."""

    references: list[str]
    caption: str = ""
    nearby: str = ""
    is_link: bool = False


@dataclass(slots=True)
class Page:
    """References are as the page wrote them."""

    encoding: str
    title: str = ""
    description: str = ""
    base: str | None = None
    links: list[Link] = field(default_factory=list)
    images: list[Shown] = field(default_factory=list)
    style_sheets: list[str] = field(default_factory=list)


def parse_page(body: bytes, content_type: bytes = b"") -> Page:
    """Raises ItemError for a page beyond the limits."""
    if len(body) > limits.PAGE_BYTES:
        raise ItemError("page too large", limits.over(limits.PAGE_BYTES))
    text, encoding = decode_page(body, content_type)
    markup = text.encode()
    check_complexity(markup)
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    return _Reader(tree, markup, Page(encoding)).read()


class _Reader:
    def __init__(self, tree: LexborHTMLParser, markup: bytes, page: Page) -> None:
        self.tree, self.markup, self.page = tree, markup, page
        self.nodes: defaultdict[str, list[LexborNode]] = defaultdict(list)
        self.placed: list[tuple[LexborNode, Shown]] = []
        self.texts = prose.Texts(len(markup))

    def read(self) -> Page:
        nodes, role_of = self.nodes, _ROLE_OF_TAG.get
        for node in self.tree.root.traverse() if self.tree.root else ():
            if role := role_of(node.tag_id):
                nodes[role].append(node)
        self._read_head()
        self._read_images()
        self._read_backgrounds()
        prose.simplify(nodes["unread"] + nodes["style"], nodes["inline"], self.tree)
        self._read_links()
        if self.placed:
            self._describe_images()
        return self.page

    def _read_head(self) -> None:
        page, images = self.page, []
        metadata: dict[str, str] = {}
        for node in self.nodes["head"]:
            tag, attributes = node.tag, node.attributes
            if tag == "meta":
                keys = ("property", "name", "itemprop", "http-equiv")
                name = next((value for key in keys if (value := attributes.get(key))), "").strip().lower()
                if content := attributes.get("content"):
                    metadata.setdefault(name, content)
                    if name in _IMAGE_PROPERTIES:
                        images.append(content)
            elif tag == "title":
                if not page.title and (parent := node.parent) and parent.tag not in ("svg", "symbol", "g", "path"):
                    page.title = tidy(node.text(), TITLE_CHARACTERS)
            elif reference := attributes.get("href"):
                relations = (attributes.get("rel") or "").lower().split()
                if tag == "base":
                    page.base = page.base or reference
                elif "stylesheet" in relations:
                    page.style_sheets.append(reference)
                elif "image_src" in relations:
                    images.append(reference)
        page.title = page.title or tidy(metadata.get("og:title", ""), TITLE_CHARACTERS)
        page.description = tidy(metadata.get("description") or metadata.get("og:description", ""), CAPTION_CHARACTERS)
        if images:
            alt = metadata.get("og:image:alt") or metadata.get("twitter:image:alt", "")
            page.images.append(Shown(images, tidy(alt, CAPTION_CHARACTERS)))
        if refresh := _REFRESH_URL.search(metadata.get("refresh", "")):
            page.links.append(Link(refresh[1], ""))

    def _read_images(self) -> None:
        amp = self.tree.css("amp-img, amp-anim") if b"<amp-" in self.markup else []
        sources: dict[int, list[str]] = {}
        for node in self.nodes["image"] + amp:
            tag, attributes = node.tag, node.attributes
            references = _image_references(attributes) if _is_image_element(tag, attributes) else []
            parent = node.parent
            if tag == "source":
                if parent and parent.tag == "picture":
                    sources.setdefault(parent.mem_id, []).extend(references)
                continue
            if sources and parent:
                outer = parent.parent
                references += sources.pop(parent.mem_id, []) or sources.pop(outer.mem_id if outer else 0, [])
            if references:
                self._place(node, references, attributes)
        self.page.images += [Shown(references) for references in sources.values()]

    def _read_backgrounds(self) -> None:
        markup = self.markup
        for node in self.nodes["style"]:
            for url, is_import in css_urls(node.text()):
                self.page.style_sheets.append(url) if is_import else self.page.images.append(Shown([url]))
        # Searching the bytes is far cheaper than searching the tree, and most pages have none of these.
        for node in self.tree.css("[style*='(']") if b"url(" in markup or b"URL(" in markup else ():
            attributes = node.attributes
            if references := [url for url, _ in css_urls(attributes["style"] or "")]:
                self._place(node, references, attributes)
        if b"background=" in markup or b"BACKGROUND=" in markup or b"data-b" in markup:
            for node in self.tree.css(_HAS_BACKGROUND):
                attributes = node.attributes
                references = srcset_urls(attributes.get("data-bgset") or "")
                for value in filter(None, map(attributes.get, _BACKGROUND_ATTRIBUTES)):
                    references += [url for url, _ in css_urls(value)] or ([value] if "." in value else [])
                self._place(node, references, attributes)

    def _read_links(self) -> None:
        links, text_of, is_picture_name = self.page.links, self.texts.of, PICTURE_NAME.search
        for node in self.nodes["link"]:
            if not (reference := node.attrs.get("href")) or reference[0] == "#":
                continue
            if is_picture_name(reference) or reference.startswith("data:image"):
                inner = node.css_first("img") if self.texts.has_room else None
                described = node.attributes | ({"alt": inner.attrs.get("alt")} if inner else {})
                self._place(inner or node, [reference], described, is_link=True)
            else:
                links.append(Link(reference, text_of(node, ANCHOR_CHARACTERS)))
        links += [Link(source, "") for node in self.nodes["frame"] if (source := node.attrs.get("src"))]

    def _place(
        self, node: LexborNode, references: list[str], attributes: dict[str, str | None], is_link: bool = False
    ) -> None:
        words = [value for name in ("alt", "title", "aria-label", "data-caption") if (value := attributes.get(name))]
        shown = Shown(references[:_MOST_URLS_AN_ELEMENT], " ".join(dict.fromkeys(words)), "", is_link)
        self.page.images.append(shown)
        self.placed.append((node, shown))

    def _describe_images(self) -> None:
        nodes = [node for node, _ in self.placed]
        classed = self.tree.css(prose.CAPTION_CLASSES) if b"aption" in self.markup else []
        captions = prose.captions(nodes, self.nodes["caption"], classed, self.texts)
        nearby = prose.nearby_words(self.tree, nodes, self.nodes["heading"], self.nodes["link"], self.texts)
        for (_, shown), caption, words in zip(self.placed, captions, nearby, strict=True):
            own = tidy(shown.caption, CAPTION_CHARACTERS)
            shown.caption = own if caption in own else caption if own in caption else f"{own} {caption}"
            shown.nearby = words


def _is_image_element(tag: str | None, attributes: dict[str, str | None]) -> bool:
    if tag == "input":
        return (attributes.get("type") or "").lower() == "image"
    if tag in ("object", "embed"):
        name = attributes.get("data") or attributes.get("src") or ""
        return (attributes.get("type") or "").startswith("image/") or PICTURE_NAME.search(name) is not None
    if tag == "video":
        attributes.pop("src", None)
    return True


def _image_references(attributes: dict[str, str | None]) -> list[str]:
    """Lazy loaders each have their own attribute, so its name is matched loosely and its value must look like a URL."""
    references = []
    for name, value in attributes.items():
        if not value or name in ("alt", "width", "height", "class"):
            continue
        if name == "src":
            references.append(value)
        elif name.endswith("srcset"):
            references += srcset_urls(value)
        elif len(name) < 40 and _SOURCE_ATTRIBUTE(name) and value[0] not in "{[" and re.search(r"[./?]", value):
            references.append(value)
    return references
