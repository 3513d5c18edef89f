"""A page's encoding, chosen as the HTML Standard says."""

import re

import webencodings

_LABEL = rb"""\s*=\s*["']?\s*([\w:.-]{1,40})"""
_IN_HEADER = re.compile(rb"charset" + _LABEL)
_IN_MARKUP = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)%s)" % _LABEL, re.I | re.S
)
_SEARCHED_BYTES = 1 << 14


def decode_page(body: bytes, content_type: bytes = b"") -> tuple[str, str]:
    """The text, and Python's name for its encoding. A byte order mark outranks the header, and that the markup."""
    header = _IN_HEADER.search(content_type)
    declared = (header and webencodings.lookup(header[1].decode())) or _declared_in_markup(body)
    text, encoding = webencodings.decode(body, declared or webencodings.UTF8)
    if not declared and encoding.name == "utf-8" and text.count("\ufffd") * 4 > len(body) - len(text) + 3:
        # Browsers read the many old pages that declare nothing, and are not UTF-8, as windows-1252.
        text, encoding = webencodings.decode(body, "windows-1252")
    return text, encoding.codec_info.name


def _declared_in_markup(body: bytes) -> webencodings.Encoding | None:
    for match in _IN_MARKUP.finditer(body, 0, _SEARCHED_BYTES):
        if match[1] and (encoding := webencodings.lookup(match[1].decode())):
            # Markup that could be read as ASCII is not UTF-16, whatever it says.
            return webencodings.UTF8 if encoding.name.startswith("utf-16") else encoding
    return None
