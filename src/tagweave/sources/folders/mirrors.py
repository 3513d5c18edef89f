"""Join keys for loose files, and the ways in which mirroring tools rename what a page refers to.

A page's references only ever become keys. No file is opened on a page's behalf.
"""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import quote, unquote

from tagweave.sources.printable import printable_name
from tagweave.sources.urls import CACHED_KEYS, Resolver, canonical

FILE_KEY_PREFIX = "path:/"
FOLDER_KEY_SUFFIX = "/."  # No reference from a page ends so: a link to a folder means its index page.

_ORIGIN = "http://mirror.invalid/"
_HOST_FOLDER = re.compile(r"((?:[a-z0-9-]+\.)+[a-z]{2,}|localhost|\d+(?:\.\d+){3})(?:[:+_](\d+))?")
_INDEX_NAME = re.compile(r"(?:index|default)\.(?:[sx]?html?|php|aspx?)(?=\?|\Z)", re.IGNORECASE)
_ADDED_SUFFIX = re.compile(r"\.html?\Z|(?<=\?)(.*)\.(?:css|jpg|png|gif)\Z")
_MOST_ROOTS = 6


def file_key(path: str) -> str:
    """macOS stores accents decomposed and pages spell them composed, so keys are composed."""
    return FILE_KEY_PREFIX + unicodedata.normalize("NFC", printable_name(path).lstrip("/"))


def folder_key(path: str) -> str:
    return file_key(path.rstrip("/")) + FOLDER_KEY_SUFFIX


def host_of_file(path: str, root: str) -> str | None:
    return next((match[1] for match, _ in _host_folders(path, root)), None)


def other_keys(path: str, root: str) -> set[str]:
    """Keys under which pages may refer to this file: its URL, and its names before the mirror changed them."""
    folder, _, name = path.rpartition("/")
    names = {name, name.replace("@", "?", 1), unquote(name, errors="surrogateescape")}
    names |= {_ADDED_SUFFIX.sub(r"\1", name, count=1) for name in names}
    names |= {name[index.end() :] for name in (*names, name) if (index := _INDEX_NAME.match(name))}
    paths = {f"{folder}/{name}" for name in names} | ({folder} if "" in names else set())
    keys = {file_key(other) for other in paths}
    for match, host_folder in _host_folders(path, root):
        origin = f"http://{match[1]}:{match[2] or 80}"
        for other in paths:
            escaped = quote(other.removeprefix(host_folder), safe="/?=&,;:@+%", errors="surrogateescape")
            keys.add(canonical(origin + escaped))
    return keys - {file_key(path)}


class MirrorResolver(Resolver):
    """Resolves the references of a page on disk to the keys of files, or to URLs."""

    def __init__(self, path: str, root: str, base: str | None = None, encoding: str = "UTF-8") -> None:
        super().__init__(_url_of(path), None, encoding)
        self._beside = Resolver(_url_of(path))
        # Mirrors often keep a base element that names the live site, though the files are beside the page.
        self._based = Resolver(_url_of(path), base, encoding) if base else None
        self._base_is_absolute = bool(base and (base.startswith("/") or "://" in base))
        self._known = _keys_of_folder(path.rpartition("/")[0], root) if not base else {}
        if len(self._known) > CACHED_KEYS:
            self._known.clear()
        hosts = [folder for _, folder in _host_folders(path, root)]
        self._roots = [_url_of(folder) for folder in dict.fromkeys([*hosts, *_folders_above(path, root)])][:_MOST_ROOTS]

    def keys(self, references: list[str]) -> list[str]:
        return [self.key(reference) for reference in references]

    def key(self, reference: str) -> str:
        return next(iter(self._keys(reference)), "")

    def has_fallbacks(self, references: list[str]) -> bool:
        return True

    def fallbacks(self, reference: str) -> list[str]:
        keys = self._keys(reference)
        if "?" in reference:
            keys += self._keys(reference.partition("?")[0])
        return [*keys[1:], *super().fallbacks(reference)]

    def _keys(self, reference: str) -> tuple[str, ...]:
        """The pages of one folder mostly repeat each other's references."""
        reference = reference.strip()
        if len(reference) > 500 or reference.startswith("?"):
            return self._resolve(reference)
        if (keys := self._known.get(reference)) is None:
            keys = self._known[reference] = self._resolve(reference)
        return keys

    def _resolve(self, reference: str) -> tuple[str, ...]:
        urls = [(self._based or self._beside).key(reference)]
        if reference.startswith("/") and not reference.startswith("//"):
            urls = [self._beside.key(root + reference) for root in self._roots] + urls
        elif self._base_is_absolute:
            if urls[0].startswith(_ORIGIN):
                urls = [root + "/" + urls[0].removeprefix(_ORIGIN) for root in self._roots]
            urls.append(self._beside.key(reference))
        return tuple(_key_of(url) for url in urls if url)


@lru_cache(maxsize=1)
def _keys_of_folder(folder: str, root: str) -> dict[str, tuple[str, ...]]:
    return {}


def _url_of(path: str) -> str:
    return _ORIGIN + quote(path.lstrip("/"), errors="surrogateescape")


def _key_of(url: str) -> str:
    return file_key(unquote(url.removeprefix(_ORIGIN), errors="surrogateescape")) if url.startswith(_ORIGIN) else url


def _folders_above(path: str, root: str) -> list[str]:
    """From the source's top folder down to the file's own."""
    folders = [root]
    for name in path.removeprefix(root).strip("/").split("/")[:-1]:
        folders.append(f"{folders[-1]}/{name}")
    return folders


def _host_folders(path: str, root: str) -> list[tuple[re.Match[str], str]]:
    matches = ((_HOST_FOLDER.fullmatch(folder.rpartition("/")[2]), folder) for folder in _folders_above(path, root))
    return [(match, folder) for match, folder in matches if match]
