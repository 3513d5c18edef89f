"""A page's text, decoded as a browser would."""

import re
from codecs import BOM_UTF8

from frostwork import encoding as web_encoding

_CHARSET = re.compile(rb"""charset\s*=\s*["']?\s*([\w:.-]{1,40})""")


def as_utf8(body: bytes, content_type: bytes = b"") -> tuple[bytes, str]:
    """The text, and the name of the encoding that it had. UTF-8 is passed on as it is, invalid bytes and all."""
    if body[-5:].lower() == b"<meta":  # frostwork 0.2.2 panics on a page that was cut just there.
        body += b">"
    declared = _CHARSET.search(content_type)
    encoding = web_encoding.detect_encoding(body, declared[1].decode() if declared else None)
    if encoding == "UTF-8":
        return body.removeprefix(BOM_UTF8), encoding
    return web_encoding.decode(body, encoding).encode(), encoding
