"""Refuses markup that would cost the HTML parser more than linear time or memory, before it is parsed.

The HTML Standard's algorithm searches the open elements at most tags, compares each attribute with those before it,
and reopens unclosed formatting elements in every later block. This follows the tags closely enough to count those.
"""

import re
from collections import defaultdict

from tagweave.errors import ItemError
from tagweave.sources import limits

Tag = tuple[bytes, bytes]  # The name, after a slash in an end tag, and the attributes.

# Below both of these, the worst possible page takes about two seconds.
_SAFE_TAGS = 2560
_SAFE_BYTES = 96 * 1024

_MOST_SEARCH_STEPS = 200_000_000
_STEPS_A_PYTHON_STEP = 50
_MOST_REOPENED = 1_000_000

_TAG = re.compile(
    rb"<(?:script[\s>][^<]*+(?:<(?!/script)[^<]*+)*+|style[\s>][^<]*+(?:<(?!/style)[^<]*+)*+"
    rb"""|(/?[a-z][^\s/>]*+)([^>=]*+(?:=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)[^>=]*+)*+)"""
    rb"|!(?=--).*?(?:--!?>|\Z))",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""[^\s/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")


def _names(names: str) -> frozenset[bytes]:
    return frozenset(names.encode().split())


_LEAVES = _names("area base br col embed frame hr img input link meta param source track wbr /script /style") | {b""}
_CLOSED_BY_NEXT = _names("a dd dt li nobr optgroup option p td th tr")
_FORMATTING = _names("b big code em font i s small strike strong tt u")
_CELLS = _names("td th caption object template applet marquee")
_TABLE_PARTS = _names("td th tr tbody thead tfoot caption")
_BLOCKS = (_CELLS | _TABLE_PARTS) | _names(
    "address article aside blockquote button center dd details dir div dl dt fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header li main menu nav noscript ol p pre section select summary table ul"
)
# An end tag does not reach past these.
_SCOPE = _CELLS | {b"table"}
_BARRIERS = dict.fromkeys(_BLOCKS | _FORMATTING | {b"a"}, _SCOPE) | dict.fromkeys(_TABLE_PARTS, _names("table"))
_BARRIERS |= {b"table": _names("template"), b"li": _SCOPE | _names("ul ol"), b"p": _SCOPE | {b"button"}}
_BARRIERS |= dict.fromkeys(_names("dd dt"), _SCOPE | {b"dl"})


def check_complexity(markup: bytes) -> None:
    """Raises ItemError for a page beyond the limits."""
    tag_count = markup.count(b"<")
    if tag_count <= _SAFE_TAGS and len(markup) <= _SAFE_BYTES:
        return
    if tag_count > limits.PAGE_TAGS:
        raise _too_complex(f"over the limit of {limits.PAGE_TAGS:,} tags")
    _OpenElements().follow(_TAG.findall(markup.lower()))


class _OpenElements:
    def __init__(self) -> None:
        self.stack: list[Tag] = [(b"", b"")]
        # Formatting elements that a block's end closed for now, by the depth of the table cell that they are in.
        self.unclosed: defaultdict[int, dict[Tag, None]] = defaultdict(dict)
        self.unclosed_count = self.steps = self.reopened = 0

    def follow(self, tags: list[Tag]) -> None:
        stack, steps = self.stack, 0
        for tag in tags:
            name, attributes = tag
            if len(attributes) > 2 * limits.TAG_ATTRIBUTES:
                _check_attributes(attributes)
            if name in _LEAVES:
                continue
            if name[0] == 47:  # A slash.
                if stack[-1][0] == name[1:] and not self.unclosed_count:
                    stack.pop()
                else:
                    self._close(name[1:])
            elif not (attributes.endswith(b"/") and name not in _BARRIERS and self._is_in_drawing(name)):
                if name in _CLOSED_BY_NEXT and stack[-1][0] not in _PARENTS[name]:
                    self._close(name)
                stack.append(tag)
                steps += len(stack)
                if self.unclosed_count or len(stack) > 100:
                    self._check(name, steps)

    def _check(self, name: bytes, steps: int) -> None:
        self.reopened += self.unclosed_count if name in _BLOCKS else 0
        if len(self.stack) > limits.NESTING_DEPTH:
            raise _too_complex(f"nested deeper than the limit of {limits.NESTING_DEPTH:,} levels")
        if steps + self.steps > _MOST_SEARCH_STEPS or self.reopened > _MOST_REOPENED:
            raise _too_complex("too many tags inside too many unclosed elements")

    def _close(self, name: bytes) -> None:
        stack, barriers = self.stack, _BARRIERS.get(name, _BLOCKS)
        depth = len(stack) - 1
        while depth and stack[depth][0] != name and stack[depth][0] not in barriers:
            depth -= 1
        if len(stack) - depth > 20:
            self.steps += (len(stack) - depth) * _STEPS_A_PYTHON_STEP
            self._check(b"", 0)
        if stack[depth][0] != name:
            return
        if name in _FORMATTING or name == b"a":
            del stack[depth]
            return
        closed, stack[depth:] = stack[depth:], []
        if name in _CELLS or name in _TABLE_PARTS or name == b"table":
            for inner in [inner for inner in self.unclosed if inner >= depth]:
                self.unclosed_count -= len(self.unclosed.pop(inner))
        elif formatting := [tag for tag in closed if tag[0] in _FORMATTING]:
            self.steps += depth * _STEPS_A_PYTHON_STEP
            cell = max((level for level, tag in enumerate(stack) if tag[0] in _CELLS), default=0)
            self.unclosed_count -= len(self.unclosed[cell])
            self.unclosed[cell].update(dict.fromkeys(formatting))
            self.unclosed_count += len(self.unclosed[cell])

    def _is_in_drawing(self, name: bytes) -> bool:
        """Only in SVG and MathML does `/>` end an element."""
        return name == b"svg" or any(tag[0] in (b"svg", b"math") for tag in self.stack[-20:])


# Where an element opens in its usual parent, there is nothing for it to close.
_PARENTS = defaultdict[bytes, frozenset[bytes]](frozenset)
_PARENTS |= {b"li": _names("ul ol"), b"td": _names("tr"), b"th": _names("tr"), b"tr": _names("table tbody thead")}
_PARENTS |= {b"a": _BLOCKS | {b"span"}, b"p": _BLOCKS - {b"p"}, b"option": _names("select optgroup")}


def _check_attributes(attributes: bytes) -> None:
    if _ATTRIBUTE.subn(b"", attributes, limits.TAG_ATTRIBUTES + 1)[1] > limits.TAG_ATTRIBUTES:
        raise _too_complex(f"a tag is over the limit of {limits.TAG_ATTRIBUTES:,} attributes")


def _too_complex(detail: str) -> ItemError:
    return ItemError("page too complex", detail)
