"""One pass over the markup gives a table of its elements, and its text.

The table nests elements as a browser would in all but badly misnested markup, where only the choice of nearby words
can differ. In return each tag takes constant time, which the HTML Standard's tree building does not.
"""

import numpy as np
from numpy.typing import NDArray

from tagweave.sources.limits import NESTING_DEPTH
from tagweave.sources.pages.markup import tokens
from tagweave.sources.pages.markup import vocabulary as names

Table = NDArray[np.int32]
Text = NDArray[np.uint8]

# Columns. Row 0 stands for the document. VALUE spans a link's address, or the content of a raw element.
NAME, TRAITS, START, VALUE_START, VALUE_END, TEXT_START, TEXT_END, PARENT, DEPTH, OUTER_ALIKE = range(10)
CAPTION, NEXT_HEADING = 10, 11
COLUMNS = 12

TOO_DEEP = -1


def read_elements(markup: bytes, elements: Table, text: Text, innermost: Table) -> int:
    """Fills `elements` in document order, and `text` with single-spaced words. Returns the count, or TOO_DEEP.

    `innermost` starts as zeros, and holds the open element of each name.
    """
    size, at, count, current, length = len(markup), 0, 1, 0, 1
    text[0] = tokens.SPACE
    while at < size:
        if elements[current, TRAITS] & names.UNREAD:
            at = tokens.find(markup, tokens.LESS, at)
        else:
            at, length = _copy_words(markup, at, text, length)
        if at + 2 >= size:
            break
        is_end = markup[at + 1] == tokens.SLASH
        name_start = at + 2 if is_end else at + 1
        if not tokens.is_letter(markup[name_start]):
            is_comment = is_end or markup[at + 1] == tokens.BANG or markup[at + 1] == tokens.QUESTION
            at = tokens.comment_end(markup, at) if is_comment else at + 1
            continue
        at = tokens.name_end(markup, name_start, tokens.GREATER)
        name = tokens.number_of(markup, name_start, at)
        traits, at, value_start, value_end, is_empty = _read_attributes(markup, at, name)
        if at > size:
            break
        if not traits & names.JOINS_WORDS and text[length - 1] != tokens.SPACE:
            text[length] = tokens.SPACE
            length += 1

        ended = int(innermost[name if is_end else names.ENDS[name]]) if is_end or names.ENDS[name] else 0
        if ended and ended >= innermost[names.TABLE if is_end else names.UNLESS_INSIDE[name]]:
            while current >= ended:
                elements[current, TEXT_END] = length
                innermost[elements[current, NAME]] = elements[current, OUTER_ALIKE]
                current = int(elements[current, PARENT])
        if is_end:
            continue

        if traits & names.RAW and not is_empty:
            value_start, at = at, tokens.raw_text_end(markup, at, name)
            value_end = at
        elements[count, NAME], elements[count, START], elements[count, PARENT] = name, name_start, current
        elements[count, TRAITS] = traits | elements[current, TRAITS] & names.INHERITED
        elements[count, VALUE_START], elements[count, VALUE_END] = value_start, value_end
        elements[count, TEXT_START] = elements[count, TEXT_END] = length
        if not (is_empty or traits & (names.LEAF | names.RAW)):
            elements[count, DEPTH] = elements[current, DEPTH] + 1
            if elements[count, DEPTH] > NESTING_DEPTH:
                return TOO_DEEP
            elements[count, OUTER_ALIKE], innermost[name], current = innermost[name], count, count
        count += 1
    while current:
        elements[current, TEXT_END] = length
        current = int(elements[current, PARENT])
    elements[0, TEXT_END] = length
    return count


def _copy_words(markup: bytes, at: int, text: Text, length: int) -> tuple[int, int]:
    """Up to the next `<`. Returns where that is, and the text's new length."""
    was_space = text[length - 1] == tokens.SPACE
    while at < len(markup) and markup[at] != tokens.LESS:
        is_space = markup[at] <= tokens.SPACE
        if markup[at] == tokens.AMPERSAND and tokens.has_at(markup, at, b"&nbsp;"):
            is_space, at = True, at + 5
        elif markup[at] == 0xC2 and at + 1 < len(markup) and markup[at + 1] == 0xA0:  # The same space, in UTF-8.
            is_space, at = True, at + 1
        text[length] = tokens.SPACE if is_space else markup[at]
        length += 0 if is_space and was_space else 1
        at, was_space = at + 1, is_space
    return at, length


def _read_attributes(markup: bytes, at: int, name: int) -> tuple[int, int, int, int, bool]:
    """The element's traits, where its tag ends, the span of its link's address, and whether it has no content."""
    traits, href_start, href_end, last_end = int(names.TRAITS[name]), 0, 0, at
    while True:
        start, end, value_start, value_end, at = tokens.next_attribute(markup, at)
        if start == end:
            break
        attribute, last_end = tokens.number_of(markup, start, end), at
        if attribute == names.HREF and traits & names.LINK and not href_start:
            href_start, href_end = value_start, value_end
            if _names_picture(markup, value_start, value_end):
                traits |= names.REPORTED | names.IMAGE | names.IMAGE_LINK
        elif attribute == names.CLASS and tokens.contains(markup, value_start, value_end, b"caption"):
            traits |= names.CLASSED_CAPTION
        elif names.IS_BACKGROUND[attribute] or (
            attribute == names.STYLE and tokens.contains(markup, value_start, value_end, b"url(")
        ):
            traits |= names.REPORTED | names.IMAGE
    # XHTML and SVG end elements with `/>`. A link that ends so is still open in a browser.
    is_empty = at > last_end and markup[at - 1] == tokens.SLASH and not traits & names.LINK
    if traits & names.LINK and not href_start:
        traits, is_empty = traits & ~names.LINK, True
    return traits, at + 1, href_start, href_end, is_empty


def _names_picture(markup: bytes, start: int, end: int) -> bool:
    if tokens.has_at(markup, start, b"data:image"):
        return True
    dot = -1
    for at in range(start, end + 1):
        byte = markup[at] if at < end else tokens.HASH
        if byte == tokens.DOT:
            dot = at
        elif byte <= tokens.SPACE or byte in (tokens.QUESTION, tokens.HASH, tokens.AMPERSAND, tokens.AT):
            if dot >= 0 and names.IS_PICTURE_SUFFIX[tokens.number_of(markup, dot + 1, at)]:
                return True
            dot = -1
    return False
