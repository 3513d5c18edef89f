"""The words that go with an image: its caption, the heading that it falls under, and the prose around it.

Marks are put into the tree at images and headings, and its text is then taken once, so the work is linear.
"""

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tagweave.sources.text import tidy

CHARACTERS_BEFORE = 250
CHARACTERS_AFTER = 250
HEADING_CHARACTERS = 150
CAPTION_CHARACTERS = 500
CAPTION_CLASSES = "[class*=aption], caption"

_MARK = "\0"  # The parser leaves none of these in a page's own text.
_HEADING_END = f"{_MARK}>{_MARK}"
_MENUS = ":is(div, ul, table):is([class^=nav], [id^=nav], [class*=menu], [id*=menu], [class*=crumb], [role=navigation])"
_CAPTION_LEVELS = 5
_NEAR_LEVELS = 3


class Texts:
    """Takes the text of elements. Nested ones repeat each other's, so the total is capped by the page's size."""

    def __init__(self, page_bytes: int) -> None:
        self._room = 8 * page_bytes + 100_000

    @property
    def has_room(self) -> bool:
        return self._room > 0

    def of(self, node: LexborNode, limit: int) -> str:
        if self._room <= 0:
            return ""
        text = node.text(True, " ")
        self._room -= len(text)
        return " ".join(text.split()) if len(text) <= limit else tidy(text, limit)


def simplify(unread: list[LexborNode], inline: list[LexborNode], tree: LexborHTMLParser) -> None:
    """Removes what is not prose, and joins the words that inline markup splits."""
    for node in unread:
        # An image in `noscript` stays where it is, among the words that describe it.
        if node.tag != "noscript" or not node.css_first("img"):
            node.decompose(False)
    for node in inline:
        node.unwrap(True)
    if inline:
        tree.merge_text_nodes()


def captions(
    images: list[LexborNode], figure_captions: list[LexborNode], classed: list[LexborNode], texts: Texts
) -> list[str]:
    """For each image, the text of the link around it and the caption of its figure."""
    figures = {parent.mem_id: node for node in figure_captions if (parent := node.parent)}
    boxes: dict[int, LexborNode | None] = {}
    for node in classed:
        if (parent := node.parent) and texts.has_room and not node.css_first("img"):
            # Of several captions side by side, none is known to be a given image's.
            boxes[parent.mem_id] = None if parent.mem_id in boxes else node
    known: dict[int, str] = {}
    found = []
    for image in images:
        sources = [image] if image.tag == "a" else []
        for level, ancestor in enumerate(_ancestors(image, _CAPTION_LEVELS)):
            if level < _NEAR_LEVELS and ancestor.tag == "a":
                sources.append(ancestor)
            box = boxes.get(ancestor.mem_id) if level < _NEAR_LEVELS and ancestor.tag != "body" else None
            if caption := figures.get(ancestor.mem_id) or box:
                sources.append(caption)
                break
        for source in sources:
            if source.mem_id not in known:
                known[source.mem_id] = texts.of(source, CAPTION_CHARACTERS)
        found.append(" ".join(known[source.mem_id] for source in sources).strip())
    return found


def nearby_words(
    tree: LexborHTMLParser, images: list[LexborNode], headings: list[LexborNode], links: list[LexborNode], texts: Texts
) -> list[str]:
    """For each image, its heading and the prose on both sides, within its section. An image in a menu has none."""
    if (body := tree.body) is None:
        return [""] * len(images)
    _remove_menus(body, links, texts)
    first_heading_in: dict[int, int] = {}
    for number, heading in enumerate(headings):
        heading.insert_before(f"{_MARK}<{number}{_MARK}")
        heading.insert_after(_HEADING_END)
        for ancestor in _ancestors(heading, _NEAR_LEVELS):
            first_heading_in.setdefault(ancestor.mem_id, number)
    for number, image in enumerate(images):
        if image.parent:
            image.insert_before(f"{_MARK}{number}{_MARK}")
    outline = _Outline(body.text(True, " "))
    words = [""] * len(images)
    for number, (at, section) in outline.images.items():
        # In a card or a teaser the image comes first, and the heading that follows it is its own.
        if section + 1 < len(outline.numbers) and outline.starts[section + 1] - at <= 1:
            near = (first_heading_in.get(ancestor.mem_id) for ancestor in _ancestors(images[number], _NEAR_LEVELS))
            if next((first for first in near if first is not None), None) == outline.numbers[section + 1]:
                section += 1
        words[number] = outline.around(at, section)
    return words


class _Outline:
    """A page's prose as one string. Section 0 is what comes before the first heading."""

    def __init__(self, marked: str) -> None:
        self.starts, self.heading_ends, self.numbers = [0], [0], [-1]
        self.images: dict[int, tuple[int, int]] = {}
        parts, length = [], 0
        pieces = iter(marked.split(_MARK))
        for piece in pieces:
            if words := " ".join(piece.split()):
                parts.append(words)
                length += len(words) + 1
            mark = next(pieces, ">>")
            if mark == ">":
                self.heading_ends[-1] = length
            elif mark[0] == "<":
                self.starts.append(length)
                self.heading_ends.append(length)
                self.numbers.append(int(mark[1:]))
            elif mark != ">>":
                self.images[int(mark)] = length, len(self.starts) - 1
        self.text = " ".join(parts) + " "
        self.starts.append(len(self.text))

    def around(self, at: int, section: int) -> str:
        text, start, end = self.text, self.starts[section], self.starts[section + 1]
        # A heading that was never closed swallows the prose after it.
        prose_start = self._word_end(start, start + HEADING_CHARACTERS, self.heading_ends[section])
        at = max(at, prose_start)
        first = at - CHARACTERS_BEFORE
        first = prose_start if first <= prose_start else text.find(" ", first - 1, min(first + 30, at)) + 1 or first
        return (text[start:prose_start] + text[first : self._word_end(at, at + CHARACTERS_AFTER, end)]).strip()

    def _word_end(self, start: int, wanted: int, most: int) -> int:
        """Scripts without spaces are cut anywhere."""
        return most if most <= wanted else self.text.rfind(" ", max(start, wanted - 30), wanted + 1) + 1 or wanted


def _remove_menus(body: LexborNode, links: list[LexborNode], texts: Texts) -> None:
    for node in body.css(_MENUS):
        if texts.has_room:
            linked = sum(len(texts.of(link, 1000)) for link in node.css("a"))
            if (length := len(texts.of(node, 100_000))) < 3 * linked + 100 and length:
                node.decompose(False)
    for link in links:
        if (item := link.parent) and item.tag == "li" and not item.text(False).strip() and not link.css_first("img"):
            link.decompose(False)


def _ancestors(node: LexborNode, levels: int) -> Iterator[LexborNode]:
    for _ in range(levels):
        if (parent := node.parent) is None:
            return
        yield (node := parent)
