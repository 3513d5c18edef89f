"""The whole pass over one page. It is plain Python that Numba compiles once a process has enough pages to repay it."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache

import numpy as np

from tagweave.sources import limits, suffixes
from tagweave.sources.pages.markup import context, elements, report, tokens
from tagweave.sources.pages.markup import vocabulary as names
from tagweave.sources.pages.markup.elements import Table, Text

Result = tuple[int, Text, Text, Table]

DONE, TOO_MANY_IMAGES = 0, -2

# The helpers allocate nothing and are never called from Python, which saves time in compiling and in running.
_HELPER_OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Loading the compiled code takes as long as interpreting about twice this much markup.
_bytes_left_to_interpret = 300_000


def run(markup: bytes, tag_count: int) -> Result:
    global _bytes_left_to_interpret
    _bytes_left_to_interpret -= len(markup)
    return (extract if _bytes_left_to_interpret > 0 else compiled())(markup, tag_count)


def load_now() -> None:
    """From now on this process runs the compiled code."""
    global _bytes_left_to_interpret
    _bytes_left_to_interpret = 0
    run(b"", 0)


@cache
def compiled() -> Callable[[bytes, int], Result]:
    from numba.extending import register_jitable

    from tagweave.jit import jit

    # Numba's cache notices edits to this file alone, so the name carries a checksum of the others.
    sources = "".join(map(inspect.getsource, (tokens, elements, context, report, names, limits, suffixes)))
    extract.__qualname__ = f"extract_{zlib.crc32(sources.encode()):x}"
    for module in tokens, elements, context, report:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            register_jitable(**_HELPER_OPTIONS)(function)
    return jit()(extract)


def extract(markup: bytes, tag_count: int) -> Result:
    """A status, the links, the reported elements and their family: see `report`. `tag_count` counts the `<`s."""
    table = np.zeros((tag_count + 1, elements.COLUMNS), np.int32)
    text = np.empty(len(markup) + 3, np.uint8)
    count = elements.read_elements(markup, table, text, np.zeros(names.NAME_COUNT, np.int32))
    links = reported = 0
    for element in range(count):
        links += 1 if table[element, elements.TRAITS] & names.LINK else 0
        reported += 1 if table[element, elements.TRAITS] & names.REPORTED else 0
    if count < 0 or reported > limits.PAGE_IMAGES:
        return count if count < 0 else TOO_MANY_IMAGES, text, text, table

    length = int(table[0, elements.TEXT_END]) + 1
    prose, place = np.empty(length + 1, np.uint8), np.zeros(length, np.int32)
    context.relate(table, count)
    context.remove_menus(table, count, text, prose, place)
    link_bytes = np.empty(len(markup) + links * (report.LINK_TEXT_BYTES + 2), np.uint8)
    reported_bytes = np.empty(2 * len(markup) + reported * report.WORD_BYTES_AN_IMAGE, np.uint8)
    family = np.zeros((reported, 4), np.int32)
    link_length = report.write_links(markup, table, count, text, link_bytes)
    reported_length = report.write_reported(markup, table, count, text, prose, place, reported_bytes, family)
    return DONE, link_bytes[:link_length], reported_bytes[:reported_length], family
