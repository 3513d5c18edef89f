"""The small languages inside attributes: `srcset` lists, CSS and data URIs."""

import binascii
import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from tagweave.errors import ItemError
from tagweave.sources import limits

_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)", re.ASCII)
_CSS_URL = r"""url\(\s*+(?:"([^"\n]*+)"|'([^'\n]*+)'|((?:[^\s"'()\\]++|\\.)++)\s*+\))"""
_CSS_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)|@font-face[^}}]*+|(@import\s*+)(?:"([^"\n]*+)"|'([^'\n]*+)'|{_CSS_URL})|{_CSS_URL}"""
    r"""|image-set\(\s*+(?:"([^"\n]*+)"|'([^'\n]*+)')""",
    re.IGNORECASE | re.DOTALL,
)
_CSS_VARIABLE = re.compile(rf"(?<![\w-])(--[\w-]++)\s*+:\s*+{_CSS_URL}", re.IGNORECASE)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,5})\s?|(.))")


def srcset_urls(srcset: str) -> list[str]:
    """As the HTML Standard splits it: a comma ends a URL only at its end."""
    return [url.rstrip(",") for url in _CANDIDATE.findall(srcset.rstrip(", \t\r\n\f"))]


def css_urls(css: str) -> Iterator[tuple[str, bool]]:
    """Each URL outside comments and fonts, and whether it imports another style sheet. Raises ItemError."""
    count = 0
    for match in _CSS_TOKEN.finditer(css):
        if match.lastindex and (url := match[match.lastindex]):
            if (count := count + 1) > limits.PAGE_IMAGES:
                raise ItemError("page too complex", f"over the limit of {limits.PAGE_IMAGES:,} addresses in CSS")
            yield _CSS_ESCAPE.sub(_unescape, url) if "\\" in url else url, match[1] is not None


def css_variables(css: str) -> dict[str, str]:
    """The custom properties whose value is a URL, as SingleFile writes them for a picture that is shown twice."""
    return {found[1]: found[found.lastindex or 1] for found in _CSS_VARIABLE.finditer(css)} if "--" in css else {}


def is_data_uri(reference: str) -> bool:
    return reference[:32].lstrip()[:5].lower() == "data:"


def data_uri_bytes(uri: str) -> bytes:
    """Empty if it is malformed."""
    header, _, payload = uri.partition(",")
    data = unquote_to_bytes(payload)
    if not header.rstrip().lower().endswith("base64"):
        return data
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:
        return b""


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2]
    point = int(escape[1], 16)
    return "\ufffd" if 0xD800 <= point < 0xE000 else chr(point)
