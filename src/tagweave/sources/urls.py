"""One spelling for each URL, so that a page's reference meets the crawler's capture."""

import re
import string
from urllib.parse import quote

from ada_url import join_url

from tagweave.sources import limits

PICTURE_NAME = re.compile(
    r"\.(jpe?g|jfif|png|gif|webp|avif|hei[cf]|svgz?|bmp|tiff?|jp2|jxl)(?:\Z|[?@&])", re.IGNORECASE
)

# The URL parser costs ten times these patterns, which pass only what it would leave unchanged.
_SEGMENT = r"(?!\.\.?(?:[/?]|\Z))[\w.~!$&()*+,;=@-]*+"
_PATH = rf"{_SEGMENT}(?:/{_SEGMENT})*+(?:\?[\w.~!$&()*+,;=@:/-]*+)?"
_HOST = r"(?:(?!xn--)[a-z0-9-]++\.)++(?!xn--)[a-z][a-z0-9-]*+"
_PLAIN_URL = re.compile(rf"https?://{_HOST}/{_PATH}", re.ASCII).fullmatch
_PLAIN_PATH = re.compile(rf"(?!//|\?|\Z){_PATH}", re.ASCII).fullmatch
_WEB_BASE = re.compile(r"(https?://[^/]+)(/(?:[^?/]*+/)*+)")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_HOST_OF = re.compile(r"(?:https?|ftp)://(?:[^/@]*@)?(\[[^]]*]|[^/:]+)")


def canonical(url: str) -> str:
    """The URL as a browser would request it, without its fragment. What is no URL is returned as it is."""
    if _PLAIN_URL(url):
        return url
    return resolve("about:blank", url) or url


def resolve(base: str, reference: str) -> str | None:
    """The canonical URL that `reference` names on a page at `base`, if any."""
    if len(reference) > limits.URL_CHARACTERS:
        return None
    try:
        url = join_url(base, reference).partition("#")[0]
    except ValueError:
        return None
    return _ESCAPE.sub(_one_spelling, url) if "%" in url else url


def host_of(canonical_url: str) -> str | None:
    match = _HOST_OF.match(canonical_url)
    return match[1].rstrip(".") if match else None


class Resolver:
    """Resolves the references of one page to join keys."""

    def __init__(self, url: str, base: str | None = None, encoding: str = "utf-8") -> None:
        self._base = (base and resolve(url, base)) or url
        if self._base.startswith(("data:", "javascript:", "about:")):
            self._base = url
        self._schemes = ("http:", "https:", "ftp:", self._base.partition(":")[0] + ":")
        web = _WEB_BASE.match(self._base)
        self._origin, self._folder = (web[1], web[0]) if web else ("", "")
        self._encoding = encoding

    def key(self, reference: str) -> str | None:
        reference = reference.partition("#")[0]
        if len(reference) <= limits.URL_CHARACTERS:
            if _PLAIN_URL(reference):
                return reference
            if self._origin and _PLAIN_PATH(reference):
                return (self._origin if reference[0] == "/" else self._folder) + reference
        url = resolve(self._base, reference)
        return url if url and url.startswith(self._schemes) else None

    def fallbacks(self, reference: str) -> list[str]:
        """Keys to try, in order, if nothing was captured under `key`."""
        if reference.isascii() or self._encoding.startswith("utf-"):
            return []
        # Browsers send the query in the page's own encoding, and older crawlers the path too.
        path, mark, query = reference.partition("?")
        spellings = (path + mark + self._escaped(query), self._escaped(reference))
        return [key for spelling in spellings if (key := self.key(spelling))]

    def _escaped(self, text: str) -> str:
        return quote(text, safe=string.punctuation + " ", encoding=self._encoding, errors="replace")


def _one_spelling(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()
