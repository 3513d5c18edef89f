"""The tag names, attribute names and file suffixes that matter, as tables that compiled code can read."""

import numpy as np

from tagweave.sources.suffixes import PICTURE_SUFFIXES

# What a name says about its element.
LEAF = 1 << 0  # Never has content that matters: void, or formatting, which pages misnest freely.
JOINS_WORDS = 1 << 1
RAW = 1 << 2  # Its content is not markup.
UNREAD = 1 << 3
MENU = 1 << 4
HEADING = 1 << 5
REPORTED = 1 << 6  # The caller gets its attributes.
IMAGE = 1 << 7  # The caller gets the words around it too.
LINK = 1 << 8
FIGURE_CAPTION = 1 << 9
# What its attributes and content add.
CLASSED_CAPTION = 1 << 10
HOLDS_IMAGE = 1 << 11
IMAGE_LINK = 1 << 12
INHERITED = UNREAD | MENU | HEADING

_TRAITS = {
    LEAF: "area base body br col embed frame head hr html image img input link meta param source track",
    LEAF | JOINS_WORDS: "abbr b big code em font i mark nobr s small strike strong tt u wbr",
    RAW: "script style textarea title",
    UNREAD: "iframe noembed noframes noscript rp rt select svg template",
    MENU: "button footer nav",
    HEADING: "h1 h2 h3 h4 h5 h6",
    REPORTED: "base frame iframe link meta style title",
    REPORTED | IMAGE: "amp-anim amp-img embed image img input object source video",
    LINK: "a area",
    FIGURE_CAPTION: "figcaption",
}
# A start tag ends the open element named second, unless the one named third was opened since.
_BLOCKS = "p div ul dl table h1 figure figcaption section article aside header footer nav main form blockquote pre"
_IMPLIED_ENDS = [(block, "p", "table") for block in _BLOCKS.split()] + [
    ("li", "li", "ul"),
    ("dd", "dd", "dl"),
    ("td", "td", "table"),
    ("tr", "tr", "table"),
    ("a", "a", "table"),
    ("rt", "rt", "ruby"),
    ("rp", "rt", "ruby"),
]
_ALIKE = {"ol": "ul", "dt": "dd", "th": "td", **dict.fromkeys(["h2", "h3", "h4", "h5", "h6"], "h1")}
_BACKGROUND_ATTRIBUTES = ["background", "data-backg", "data-bg", "data-bg-im", "data-bgset"]
_OTHERS = ["span", "picture", "href", "class"]

_NAMES = sorted(
    {name for names in _TRAITS.values() for name in names.split()}.union(
        *_IMPLIED_ENDS, _BACKGROUND_ATTRIBUTES, _OTHERS, PICTURE_SUFFIXES
    ).difference(_ALIKE)
)
# Every other name is number 0.
NUMBER = {name: number for number, name in enumerate(_NAMES, 1)}
NAME_COUNT = len(_NAMES) + 1
TABLE, HREF, CLASS, STYLE = (NUMBER[name] for name in ("table", "href", "class", "style"))

TRAITS, ENDS, UNLESS_INSIDE, IS_BACKGROUND, IS_PICTURE_SUFFIX = np.zeros((5, NAME_COUNT), np.int64)
for _trait, _names in _TRAITS.items():
    TRAITS[[NUMBER[_ALIKE.get(name, name)] for name in _names.split()]] |= _trait
for _name, _ended, _barrier in _IMPLIED_ENDS:
    ENDS[NUMBER[_name]], UNLESS_INSIDE[NUMBER[_name]] = NUMBER[_ended], NUMBER[_barrier]
IS_BACKGROUND[[NUMBER[name] for name in _BACKGROUND_ATTRIBUTES]] = 1
IS_PICTURE_SUFFIX[[NUMBER[name] for name in PICTURE_SUFFIXES]] = 1

# A hash table from a name's first ten characters, at six bits each and in either case, to its number.
CODED_CHARACTERS = 10
SLOTS = 1021
SLOT_CODES, SLOT_NUMBERS = np.zeros((2, SLOTS), np.int64)
for _name in [*_NAMES, *_ALIKE]:
    _code = sum((ord(letter) & (31 if letter.isalpha() else 63)) << 6 * place for place, letter in enumerate(_name))
    _slot = _code % SLOTS
    while SLOT_CODES[_slot]:
        _slot = (_slot + 1) % SLOTS
    SLOT_CODES[_slot], SLOT_NUMBERS[_slot] = _code, NUMBER[_ALIKE.get(_name, _name)]
