"""Whose sidecar a file is. `a.jpg.xmp` says so itself, but `a.xmp` depends on the files beside it."""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tagweave.errors import ItemError
from tagweave.sources.metadata.packet import Packet
from tagweave.sources.suffixes import RAW_SUFFIXES

# These describe a picture, as a sidecar does. Any other file may be one, or a video.
_NOTES = "aae acr arp bak cos csv dop htm html json log md md5 on1 pp3 sha256 thm toml txt wav xml xmp yaml yml"
_NOTE_SUFFIXES = set(_NOTES.split())


class Siblings:
    """The files of one folder, whether or not tagweave can read them. `planned` images count as there."""

    def __init__(self, folder: Path, planned: Collection[str] = ()) -> None:
        self.folder = folder
        names: set[str] = set()
        with suppress(OSError), os.scandir(folder) as entries:
            names.update(entry.name for entry in entries if not entry.is_dir())
        self._sidecars = {name[:-4]: name for name in sorted(names) if _suffix(name) == "xmp"}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self.media = sorted({name for name in names if _suffix(name) not in _NOTE_SUFFIXES}.union(planned))
        self._folded = {name.casefold() for name in self.media}
        for name in self.media:
            self._by_stem[_stem(name).casefold()].append(name)

    def sidecars(self, name: str) -> list[Path]:
        """Those of the file that exist, the long name first."""
        stems = [name, _stem(name)] if _stem(name) in self._sidecars and self.owns_short_name(name) else [name]
        return [self.folder / self._sidecars[stem] for stem in dict.fromkeys(stems) if stem in self._sidecars]

    def new_sidecar(self, name: str, short: bool) -> Path:
        stem = _stem(name) if short else name
        return self.folder / self._sidecars.get(stem, f"{stem}.xmp")

    def owns_short_name(self, name: str) -> bool:
        """Of several files of one stem, it is the raw file's, as in Lightroom. Failing that, it is nobody's."""
        stem = _stem(name)
        if stem != name and stem.casefold() in self._folded:  # `a.jpg.xmp` is not for `a.jpg.webp`.
            return False
        namesakes = {name, *self._by_stem[stem.casefold()]}
        declared = self._declared_suffix(stem)
        if declared in RAW_SUFFIXES or any(declared == _suffix(other) for other in namesakes):
            return declared == _suffix(name)
        return ({other for other in namesakes if _suffix(other) in RAW_SUFFIXES} or namesakes) == {name}

    def orphans(self) -> list[Path]:
        """The sidecars with no file of their name beside them."""
        return [
            self.folder / name
            for stem, name in self._sidecars.items()
            if stem.casefold() not in self._folded and not self._by_stem[stem.casefold()]
        ]

    def shared(self) -> list[Path]:
        """The sidecars that could be for any of several files."""
        return [
            self.folder / name
            for stem, name in self._sidecars.items()
            if stem.casefold() not in self._folded
            and len(namesakes := self._by_stem[stem.casefold()]) > 1
            and not any(map(self.owns_short_name, namesakes))
        ]

    def _declared_suffix(self, stem: str) -> str | None:
        """Adobe's programs say which file they meant."""
        if stem in self._sidecars and (sidecar := self.folder / self._sidecars[stem]).is_file():
            with suppress(ItemError, OSError):
                for suffix in Packet.from_sidecar(sidecar).values("photoshop:SidecarForExtension"):
                    return suffix.lower()
        return None


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _suffix(name: str) -> str:
    return name[len(_stem(name)) + 1 :].lower()
