"""SVG as a browser shows it in an `img` element: no script runs and nothing outside the file is loaded."""

import base64
import math
import re
from collections.abc import Callable
from typing import Any

from lxml import etree

from tagweave.errors import ItemError
from tagweave.execution.pool import isolated
from tagweave.sources.pages.attributes import data_uri_bytes, is_data_uri
from tagweave.sources.pictures.formats import MAX_PIXELS, MAX_SIDE, format_of

MAX_BYTES = 32 * 2**20
MAX_ELEMENTS = 200_000
_SECONDS_TO_RENDER = 5
_LONGEST_RENDERED_SIDE = 4096
_NAMESPACE = "http://www.w3.org/2000/svg"
_DEFAULT_SIZE = (300.0, 150.0)
_PIXELS_PER_UNIT = {
    "": 1,
    "px": 1,
    "pt": 96 / 72,
    "pc": 16,
    "in": 96,
    "cm": 96 / 2.54,
    "mm": 96 / 25.4,
    "em": 16,
    "ex": 8,
}
_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_LENGTH = re.compile(rf"\s*+({_NUMBER})\s*+([a-z]*+)\s*+")
_FRAGMENT = re.compile(r"\s*+#[^/\\]*+")
_EMBEDDED_TYPES = {"JPEG": "jpeg", "PNG": "png", "GIF": "gif", "WEBP": "webp", "SVG": "svg+xml"}

Element = Any
Probe = Callable[[bytes], tuple[int, int]]


def parse(data: bytes) -> Element:
    if len(data) > MAX_BYTES or data.count(b"<") > 2 * MAX_ELEMENTS:
        raise ItemError("image too large", f"SVG is limited to {MAX_BYTES >> 20} MiB and {MAX_ELEMENTS:,} elements")
    # Illustrator declares its namespaces as internal entities; an embedded photo needs `huge_tree`.
    parser = etree.XMLParser(resolve_entities="internal", huge_tree=True, remove_comments=True, remove_pis=True)
    return etree.fromstring(data.lstrip(), parser)


def displayed_size(root: Element) -> tuple[int, int]:
    width, height = _size(root)
    scale = min(1, MAX_SIDE / max(width, height))
    return max(round(width * scale), 1), max(round(height * scale), 1)


def render_png(data: bytes, at_least: int, probe: Probe) -> bytes:
    root = parse(data)
    if _keep_internal_references(root, probe) > MAX_PIXELS:
        raise ItemError("image too large", f"the images inside it have more than {MAX_PIXELS:,} pixels")
    width, height = _size(root)
    scale = min(2 * at_least / min(width, height), _LONGEST_RENDERED_SIDE / max(width, height))
    if _view_box(root) is None:
        root.set("viewBox", f"0 0 {width} {height}")
    root.set("width", str(max(round(width * scale), 1)))
    root.set("height", str(max(round(height * scale), 1)))
    if root.tag == "svg" and None not in root.nsmap:
        root.set("xmlns", _NAMESPACE)
    has_text = next(root.iter("{*}text"), None) is not None
    return isolated(_render, (etree.tostring(root, encoding="unicode"), has_text), _SECONDS_TO_RENDER)


def _render(job: tuple[str, bool]) -> bytes:
    """In a process of its own: a few filters can keep the renderer busy for hours."""
    import resvg_py

    try:
        return resvg_py.svg_to_bytes(job[0], dpi=96, skip_system_fonts=not job[1])
    except ValueError as error:
        raise ItemError("damaged image", str(error)[:200]) from error


def _keep_internal_references(root: Element, probe: Probe) -> int:
    """Drop all but fragments and embedded images. Returns how many pixels those hold."""
    pixels = 0
    for element in root.iter(etree.Element):
        for name, value in element.items():
            if not name.endswith("href") or _FRAGMENT.fullmatch(value):
                continue
            del element.attrib[name]  # The renderer takes anything else for a path, a malformed data URL too.
            embedded = data_uri_bytes(value.strip()) if is_data_uri(value) else b""
            if (kind := format_of(embedded)) == "SVG":
                pixels += _keep_internal_references(inner := parse(embedded), probe)
                embedded = etree.tostring(inner)
            elif kind in _EMBEDDED_TYPES:
                pixels += math.prod(probe(embedded))
            else:
                continue
            element.set(name, f"data:image/{_EMBEDDED_TYPES[kind]};base64,{base64.b64encode(embedded).decode()}")
    return pixels


def _size(root: Element) -> tuple[float, float]:
    width, height, box = _length(root.get("width")), _length(root.get("height")), _view_box(root)
    if box is None:
        return width or _DEFAULT_SIZE[0], height or _DEFAULT_SIZE[1]
    aspect = box[0] / box[1]
    if width:
        return width, height or width / aspect
    return (height * aspect, height) if height else box


def _length(text: str | None) -> float | None:
    """In pixels. None for a percentage, which depends on the page."""
    match = _LENGTH.fullmatch(text or "")
    pixels = float(match[1]) * _PIXELS_PER_UNIT.get(match[2], 0) if match else 0
    return pixels if 0 < pixels < math.inf else None


def _view_box(root: Element) -> tuple[float, float] | None:
    numbers = [float(number) for number in re.findall(_NUMBER, root.get("viewBox", ""))]
    return (numbers[2], numbers[3]) if len(numbers) == 4 and all(0 < n < math.inf for n in numbers[2:]) else None
