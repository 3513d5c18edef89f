"""A page's text, decoded as a browser would."""

import re

from frostwork import encoding as web_encoding

_CHARSET = re.compile(rb"""charset\s*=\s*["']?\s*([\w:.-]{1,40})""")


def decode_page(body: bytes, content_type: bytes = b"") -> tuple[str, str]:
    """The text, and the name of its encoding, such as "UTF-8"."""
    if body[-5:].lower() == b"<meta":  # frostwork 0.2.2 panics on a page that was cut just there.
        body += b">"
    declared = _CHARSET.search(content_type)
    encoding = web_encoding.detect_encoding(body, declared[1].decode() if declared else None)
    return web_encoding.decode(body, encoding), encoding
