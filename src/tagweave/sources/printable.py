"""Crawled bytes and file names as text that can be stored."""

import re

_UNDECODED_BYTE = re.compile("[\ud800-\udfff]")


def printable_name(name: str) -> str:
    """A name decoded with `surrogateescape`, with each byte that was not UTF-8 written as %XX."""
    return name if name.isascii() else _UNDECODED_BYTE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)


def header_text(value: bytes) -> str:
    return printable_name(value.decode("utf-8", "surrogateescape"))


def tidy(text: str, limit: int) -> str:
    """Single-spaced, and cut at `limit` characters."""
    return " ".join(text[: 8 * limit].split())[:limit]
