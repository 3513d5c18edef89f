"""The words that go with an image: its caption, the heading that it falls under, and the prose around it."""

from tagweave.sources.pages.markup import tokens
from tagweave.sources.pages.markup import vocabulary as names
from tagweave.sources.pages.markup.elements import (
    CAPTION,
    NEXT_HEADING,
    PARENT,
    TEXT_END,
    TEXT_START,
    TRAITS,
    Table,
    Text,
)

BYTES_BEFORE = 300
BYTES_AFTER = 300
HEADING_BYTES = 200

_SEVERAL = -1
_FIGURE_LEVELS = 5
_NEAR_LEVELS = 3
_MENU_LINKS = 3
_LONGEST_SEPARATOR = 12
_LONGEST_WORD = 30


def relate(elements: Table, count: int) -> None:
    """Gives each element its caption, if a child is one, and the next heading."""
    next_heading = 0
    for element in range(count - 1, 0, -1):
        traits, parent = elements[element, TRAITS], elements[element, PARENT]
        elements[element, NEXT_HEADING] = next_heading
        if is_heading(elements, element):
            next_heading = element
        if traits & names.FIGURE_CAPTION:
            elements[parent, CAPTION] = element
        elif traits & (names.IMAGE | names.HOLDS_IMAGE):
            elements[parent, TRAITS] |= names.HOLDS_IMAGE
        elif traits & names.CLASSED_CAPTION and elements[element, TEXT_END] > elements[element, TEXT_START]:
            # Of several captions side by side, none is known to be a given image's.
            other = elements[parent, CAPTION]
            if other <= 0 or not elements[other, TRAITS] & names.FIGURE_CAPTION:
                elements[parent, CAPTION] = _SEVERAL if other else element


def is_heading(elements: Table, element: int) -> bool:
    is_outermost = not elements[elements[element, PARENT], TRAITS] & names.HEADING
    has_words = elements[element, TEXT_END] > elements[element, TEXT_START]
    return bool(
        elements[element, TRAITS] & (names.HEADING | names.MENU) == names.HEADING and is_outermost and has_words
    )


def link_and_caption(elements: Table, image: int) -> tuple[int, int]:
    """The link around an image and the caption of its figure; 0 for none."""
    link, element = 0, image
    for level in range(_FIGURE_LEVELS + 1):
        if not link and elements[element, TRAITS] & names.LINK:
            link = element
        caption = int(elements[element, CAPTION])
        if caption > 0 and (level <= _NEAR_LEVELS or elements[caption, TRAITS] & names.FIGURE_CAPTION):
            return link, caption
        element = int(elements[element, PARENT])
        if not element:
            break
    return link, 0


def remove_menus(elements: Table, count: int, text: Text, prose: Text, place: Table) -> None:
    """Copies `text` to `prose` without its menus. `place` starts as zeros, and then maps the one to the other.

    Whatever its markup, a run of three links with no prose between them is a menu.
    """
    run_start = run_end = run_links = 0
    for element in range(1, count):
        traits, start, end = (
            elements[element, TRAITS],
            int(elements[element, TEXT_START]),
            int(elements[element, TEXT_END]),
        )
        if traits & names.MENU:
            place[start] = max(place[start], end)
        elif traits & (names.LINK | names.HEADING) == names.LINK and end > start:
            if not run_links or not _only_separates(text, run_end, start):
                run_start, run_links = start, 0
            run_end, run_links = end, run_links + 1
            if run_links >= _MENU_LINKS:
                place[run_start] = max(place[run_start], end)
    hidden_until = length = 0
    for at in range(elements[0, TEXT_END] + 1):
        hidden_until = max(hidden_until, int(place[at]))
        place[at], prose[length] = length, text[at]
        length += 1 if at >= hidden_until else 0


def surroundings(elements: Table, image: int, heading: int, prose: Text, place: Table) -> tuple[int, int, int, int]:
    """The spans in `prose` of the image's heading, and of the words on both sides within its section."""
    if elements[image, TRAITS] & names.MENU:
        return 0, 0, 0, 0
    at, following = int(place[elements[image, TEXT_START]]), int(elements[image, NEXT_HEADING])
    if (
        following
        and place[elements[following, TEXT_START]] == at
        and _share_a_card(elements, image, heading, following)
    ):
        heading, following = following, int(elements[following, NEXT_HEADING])
    start = int(place[elements[heading, TEXT_START]])
    end = int(place[elements[following, TEXT_START] if following else elements[0, TEXT_END]])
    # A heading that was never closed swallows the prose after it.
    prose_start = cut(prose, start, start + HEADING_BYTES, int(place[elements[heading, TEXT_END]])) if heading else 0
    at = max(at, prose_start)
    return start, prose_start, cut(prose, prose_start, at - BYTES_BEFORE, at), cut(prose, at, at + BYTES_AFTER, end)


def cut(text: Text, least: int, wanted: int, most: int) -> int:
    """The start of the word at `wanted`, within bounds. Scripts without spaces are cut anywhere."""
    if wanted >= most:
        return max(most, least)
    for at in range(wanted, wanted - _LONGEST_WORD, -1):
        if at <= least or text[at - 1] == tokens.SPACE:
            return max(at, least)
    return wanted


def _only_separates(text: Text, start: int, end: int) -> bool:
    """True of `|`, `·` and `&raquo;`, but not of a word or a comma."""
    if end - start > _LONGEST_SEPARATOR:
        return False
    in_entity, wide_bytes = False, 0
    for at in range(start, end):
        byte = int(text[at])
        in_entity = byte == tokens.AMPERSAND or (in_entity and byte != tokens.SEMICOLON)
        wide_bytes += 1 if byte > 127 else 0
        if not in_entity and (tokens.is_letter(byte) or byte == tokens.COMMA):
            return False
    return wide_bytes <= 3


def _share_a_card(elements: Table, image: int, earlier_heading: int, heading: int) -> bool:
    """In a card or a teaser the image comes first, and the heading that follows it is its own."""
    box = image
    for _ in range(_NEAR_LEVELS):
        if box > earlier_heading and elements[box, TEXT_END] >= elements[heading, TEXT_END]:
            return True
        box = int(elements[box, PARENT])
    return bool(box > earlier_heading and elements[box, TEXT_END] >= elements[heading, TEXT_END])
