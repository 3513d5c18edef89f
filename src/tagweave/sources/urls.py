"""One spelling for each URL, so that a page's reference meets the crawler's capture."""

import re
import string
from functools import lru_cache
from urllib.parse import quote

from ada_url import join_url
from frostwork.encoding import codec_name

from tagweave.sources import limits

# The URL parser costs five times these patterns, which pass only what it would leave unchanged, "/." apart.
_CHARACTERS = r"[A-Za-z0-9_.~!$&()*+,;=@:/?-]*+"
_REST = rf"{_CHARACTERS}(?:%(?:2[0-9A-CF]|3[A-F]|[89A-F][0-9A-F]){_CHARACTERS})*+"
_PLAIN_URL = re.compile(rf"https?://(?![a-z0-9.-]*xn--)(?:[a-z0-9-]++\.)++[a-z][a-z0-9-]*+/{_REST}").fullmatch
_PLAIN_PATH = re.compile(
    rf"(/(?!/)|(?:\.\.?/)++(?![./])|(?=[A-Za-z0-9_-][A-Za-z0-9+.-]*+(?!:)))((?!\.){_REST})"
).fullmatch
CACHED_KEYS = 50_000
_WEB_BASE = re.compile(r"(https?://[^/]+)(/(?:[^?/]*+/)*+)")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
HOST_IN_URL = r"(?:https?|ftp)://(?:[^/@]*@)?(\[[^]]*]|[^/:]+)"
_HOST_OF = re.compile(HOST_IN_URL)


def canonical(url: str) -> str:
    """The URL as a browser would request it, without its fragment. What is no URL is returned as it is."""
    if _PLAIN_URL(url) and "/." not in url:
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

    def __init__(self, url: str, base: str | None = None, encoding: str = "UTF-8") -> None:
        self._base = (base and resolve(url, base)) or url
        if self._base.startswith(("data:", "javascript:", "about:")):
            self._base = url
        self._schemes = ("http:", "https:", "ftp:", self._base.partition(":")[0] + ":")
        web = _WEB_BASE.match(self._base)
        self._origin = web[1] if web else ""
        self._folders = {"": web[0], "/": web[1] + "/"} if web else {}
        self._encoding = encoding

    def keys(self, references: list[str]) -> list[str]:
        """As `key`, for many. Menus repeat on every page of a site, so what needs no folder is remembered."""
        known = _keys_of_site(self._origin) if self._origin else {}
        if len(known) > CACHED_KEYS:
            known.clear()
        keys = [known.get(reference) for reference in references]
        return [
            self._learn(reference, known) if key is None else key
            for reference, key in zip(references, keys, strict=True)
        ]

    def key(self, reference: str) -> str:
        """Empty for what is no web address, such as `mailto:`, or only names a part of the page."""
        bare = reference.partition("#")[0]
        if len(reference) <= limits.URL_CHARACTERS:
            if bare.startswith(("https://", "http://")) or not bare:
                if not bare or ("/." not in bare and _PLAIN_URL(bare)):
                    return bare
            elif self._origin and (plain := _PLAIN_PATH(bare)) and "/." not in (path := plain[2]):
                return self._folder_at(plain[1]) + path
        url = resolve(self._base, reference)
        return url if url and url.startswith(self._schemes) else ""

    def has_fallbacks(self, references: list[str]) -> bool:
        return not self._encoding.startswith("UTF-") and not "".join(references).isascii()

    def fallbacks(self, reference: str) -> list[str]:
        """Keys to try, in order, if nothing was captured under `key`."""
        if not Resolver.has_fallbacks(self, [reference]):
            return []
        # Browsers send the query in the page's own encoding, and older crawlers the path too.
        path, mark, query = reference.partition("?")
        spellings = (path + mark + self._escaped(query), self._escaped(reference))
        return [key for spelling in spellings if (key := self.key(spelling))]

    def _folder_at(self, steps: str) -> str:
        """Where a leading `/`, `./` or run of `../` leads."""
        if (folder := self._folders.get(steps)) is None:
            folder = self._folders[steps] = _folder_above(self._folders[""], steps)
        return folder

    def _learn(self, reference: str, known: dict[str, str]) -> str:
        key = self.key(reference)
        if reference.startswith(("/", "#", "https://", "http://")) and len(reference) < 500:
            known[reference] = key
        return key

    def _escaped(self, text: str) -> str:
        return quote(text, safe=string.punctuation + " ", encoding=codec_name(self._encoding), errors="replace")


@lru_cache(maxsize=1024)
def _folder_above(folder: str, steps: str) -> str:
    return join_url(folder, steps)


@lru_cache(maxsize=8)
def _keys_of_site(origin: str) -> dict[str, str]:
    return {}


def _one_spelling(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()
