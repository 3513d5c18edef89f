"""Writes what a page holds into two byte strings, which Python can then decode and split whole."""

from tagweave.sources.limits import TAG_ATTRIBUTES
from tagweave.sources.pages.markup import context, tokens
from tagweave.sources.pages.markup import vocabulary as names
from tagweave.sources.pages.markup.elements import (
    PARENT,
    START,
    TEXT_END,
    TEXT_START,
    TRAITS,
    VALUE_END,
    VALUE_START,
    Table,
    Text,
)

FIELD_END, RECORD_END = 0, 1
CAPTION_BYTES = 800
LINK_TEXT_BYTES = 200
WORD_BYTES_AN_IMAGE = 2 * CAPTION_BYTES + context.HEADING_BYTES + context.BYTES_BEFORE + context.BYTES_AFTER + 100


def write_links(markup: bytes, elements: Table, count: int, text: Text, out: Text) -> int:
    """The address and the text of each link that is not named like an image. Returns the length written."""
    at = 0
    for element in range(1, count):
        if elements[element, TRAITS] & (names.LINK | names.IMAGE_LINK) == names.LINK:
            at = _append_markup(out, at, markup, int(elements[element, VALUE_START]), int(elements[element, VALUE_END]))
            at = _append_words(out, at, text, elements, element, LINK_TEXT_BYTES)
    return at


def write_reported(
    markup: bytes, elements: Table, count: int, text: Text, prose: Text, place: Table, out: Text, family: Table
) -> int:
    """For each reported element: its name, link text, caption, nearby words, raw content, then its attributes.

    `family` gets a row for each: its own number, and those of its parent, its grandparent and the link around it.
    """
    at = row = heading = 0
    for element in range(1, count):
        traits = elements[element, TRAITS]
        if traits & names.HEADING and context.is_heading(elements, element):
            heading = element
        if not traits & names.REPORTED:
            continue
        link = caption = heading_start = heading_end = first = last = 0
        if traits & names.IMAGE:
            link, caption = context.link_and_caption(elements, element)
            heading_start, heading_end, first, last = context.surroundings(elements, element, heading, prose, place)
        parent = elements[element, PARENT]
        family[row, 0], family[row, 1], family[row, 2], family[row, 3] = element, parent, elements[parent, PARENT], link
        row += 1

        cursor = tokens.name_end(markup, int(elements[element, START]), tokens.GREATER)
        at = _append_name(out, at, markup, int(elements[element, START]), cursor)
        at = _append_words(out, at, text, elements, link, CAPTION_BYTES)
        at = _append_words(out, at, text, elements, caption, CAPTION_BYTES)
        at = _append_text(out, at, prose, heading_start, heading_end)
        if heading_end > heading_start and first < last:
            out[at - 1] = tokens.SPACE
            at = _append_text(out, at, prose, first, last)
        elif first < last:
            at = _append_text(out, at - 1, prose, first, last)
        # A title inside a drawing is not the page's.
        content_end = elements[element, VALUE_END] if traits & (names.RAW | names.UNREAD) == names.RAW else 0
        at = _append_markup(out, at, markup, int(elements[element, VALUE_START]), int(content_end))
        for _ in range(TAG_ATTRIBUTES):
            start, end, value_start, value_end, cursor = tokens.next_attribute(markup, cursor)
            if start == end:
                break
            at = _append_markup(out, _append_name(out, at, markup, start, end), markup, value_start, value_end)
        out[at - 1] = RECORD_END
    return at


def _append_markup(out: Text, at: int, markup: bytes, start: int, end: int) -> int:
    for source in range(start, end):
        out[at] = markup[source] if markup[source] > RECORD_END else tokens.SPACE
        at += 1
    out[at] = FIELD_END
    return at + 1


def _append_name(out: Text, at: int, markup: bytes, start: int, end: int) -> int:
    for source in range(start, end):
        out[at] = markup[source] | 32 if tokens.is_letter(markup[source]) else max(markup[source], tokens.SPACE)
        at += 1
    out[at] = FIELD_END
    return at + 1


def _append_text(out: Text, at: int, text: Text, start: int, end: int) -> int:
    start += 1 if start < end and text[start] == tokens.SPACE else 0
    end -= 1 if start < end and text[end - 1] == tokens.SPACE else 0
    for source in range(start, end):
        out[at] = text[source]
        at += 1
    out[at] = FIELD_END
    return at + 1


def _append_words(out: Text, at: int, text: Text, elements: Table, element: int, most: int) -> int:
    start, end = int(elements[element, TEXT_START]), int(elements[element, TEXT_END]) if element else 0
    return _append_text(out, at, text, start, context.cut(text, start, start + most, end))
