"""Where each of a workspace's scans lies. A small one may have moved into a pack, with many others.

A pack has a scan's tables with one more column, which names each row's scan. A scan's own folder outranks it.
"""

from functools import cached_property
from pathlib import Path

from tagweave.workspace.seals import Seal, file_sizes, unbroken_seal

PACK_PREFIX = "pack-"


class ScanIndex:
    """As the folder was when it was first looked at. It reads no table."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._own: dict[str, Seal | None] = {}

    @cached_property
    def names(self) -> set[str]:
        """Of the folders, of both kinds."""
        return {path.name for path in self.folder.glob("[!.]*")}

    @cached_property
    def packs(self) -> dict[str, Seal]:
        """Those that are whole, oldest first."""
        seals = ((name, unbroken_seal(self.folder / name)) for name in sorted(self.names) if is_pack(name))
        return {name: seal for name, seal in seals if seal}

    @cached_property
    def _pack_of(self) -> dict[str, str]:
        return {name: pack for pack, seal in self.packs.items() for name in seal.members if name not in self.names}

    def holder(self, name: str) -> str:
        """The name of the folder that has the scan."""
        return self._pack_of.get(name, name)

    def seal(self, name: str) -> Seal | None:
        """Of a scan or a pack, if it is there and whole. A packed scan's has no sizes."""
        if pack := self._pack_of.get(name):
            return Seal({}, *self.packs[pack].members[name])
        if name not in self._own:
            self._own[name] = unbroken_seal(self.folder / name) if name in self.names else None
        return self._own[name]

    def sizes(self, name: str) -> dict[str, int]:
        """Of the files in a folder. The scans of format 1 have no seal."""
        return seal.sizes if (seal := self.seal(name)) else file_sizes(self.folder / name)


def is_pack(name: str) -> bool:
    return name.startswith(PACK_PREFIX)
