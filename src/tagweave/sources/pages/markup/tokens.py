"""Names, attributes, comments and raw text, delimited as the HTML Standard's tokenizer does."""

from tagweave.sources.pages.markup.vocabulary import CODED_CHARACTERS, SLOT_CODES, SLOT_NUMBERS, SLOTS

SPACE, BANG, QUOTE, AMPERSAND, APOSTROPHE, COMMA, DASH, DOT, SLASH, SEMICOLON = b" !\"&',-./;"
LESS, EQUALS, GREATER, QUESTION, HASH, AT = b"<=>?#@"


def is_space(byte: int) -> bool:
    return byte == SPACE or 9 <= byte <= 13


def is_letter(byte: int) -> bool:
    return 97 <= byte | 32 <= 122


def number_of(markup: bytes, start: int, end: int) -> int:
    """The name's number in the vocabulary."""
    code = 0
    for place in range(min(end - start, CODED_CHARACTERS)):
        byte = markup[start + place]
        code |= (byte & 31 if is_letter(byte) else min(byte, 63) | 32) << 6 * place
    slot = code % SLOTS
    while SLOT_CODES[slot] != code and SLOT_CODES[slot] != 0:
        slot = (slot + 1) % SLOTS
    return int(SLOT_NUMBERS[slot])


def find(markup: bytes, byte: int, at: int) -> int:
    """The length, if it is not there."""
    while at < len(markup) and markup[at] != byte:
        at += 1
    return at


def has_at(markup: bytes, at: int, word: bytes) -> bool:
    """In either case. `word` is in lower case."""
    matched = 0
    while matched < len(word) and at + matched < len(markup) and markup[at + matched] | 32 == word[matched]:
        matched += 1
    return matched == len(word)


def contains(markup: bytes, start: int, end: int, word: bytes) -> bool:
    at = start
    while at + len(word) <= end and not (markup[at] | 32 == word[0] and has_at(markup, at, word)):
        at += 1
    return at + len(word) <= end


def name_end(markup: bytes, at: int, stop: int) -> int:
    while at < len(markup):
        byte = markup[at]
        if byte <= GREATER and (is_space(byte) or byte in (SLASH, GREATER, stop)):
            break
        at += 1
    return at


def next_attribute(markup: bytes, at: int) -> tuple[int, int, int, int, int]:
    """The spans of the name and the value, and where to go on. At the tag's end the name is empty."""
    size = len(markup)
    while at < size and (is_space(markup[at]) or markup[at] == SLASH):
        at += 1
    if at >= size or markup[at] == GREATER:
        return at, at, at, at, at
    start = at
    end = at = name_end(markup, at + 1, EQUALS)
    while at < size and is_space(markup[at]):
        at += 1
    if at >= size or markup[at] != EQUALS:
        return start, end, at, at, at
    at += 1
    while at < size and is_space(markup[at]):
        at += 1
    if at < size and (markup[at] == QUOTE or markup[at] == APOSTROPHE):
        closing = find(markup, markup[at], at + 1)
        return start, end, at + 1, closing, min(closing + 1, size)
    value = at
    while at < size and not is_space(markup[at]) and markup[at] != GREATER:
        at += 1
    return start, end, value, at, at


def comment_end(markup: bytes, start: int) -> int:
    """Just past a comment, a doctype or a processing instruction that begins at `start`."""
    at = find(markup, GREATER, start + 2)
    if markup[start + 1] == BANG and start + 3 < len(markup) and markup[start + 2] == markup[start + 3] == DASH:
        while at < len(markup):
            last = at - 2 if markup[at - 1] == BANG and at >= start + 7 else at - 1
            if markup[last] == markup[last - 1] == DASH:
                break
            at = find(markup, GREATER, at + 1)
    return at + 1


def raw_text_end(markup: bytes, at: int, number: int) -> int:
    """Where the end tag of a script, style, title or textarea begins."""
    size = len(markup)
    at = find(markup, LESS, at)
    while at + 2 < size:
        if markup[at + 1] == SLASH and number_of(markup, at + 2, name_end(markup, at + 2, LESS)) == number:
            return at
        at = find(markup, LESS, at + 1)
    return size
