"""A folder's change of place, applied to the paths under it."""

from typing import NamedTuple

from tagweave.sources.printable import printable_name


class Move(NamedTuple):
    """What lay under `old` lies under `new`. Neither ends in a slash."""

    old: str
    new: str
    changes_addresses: bool = False  # The addresses are absolute paths.

    @classmethod
    def between(cls, old_path: str, new_path: str, changes_addresses: bool = False) -> "Move":
        """The move of the highest folder that explains it, since a mirror's pages may refer to its neighbours."""
        if old_path == new_path:
            return NO_MOVE
        old, new = old_path.split("/"), new_path.split("/")
        while min(len(old), len(new)) > 1 and old[-1] == new[-1]:
            del old[-1], new[-1]
        return cls("/".join(old), "/".join(new), changes_addresses)

    def back(self) -> "Move":
        return self._replace(old=self.new, new=self.old)

    def path(self, path: str) -> str:
        return self.new + path[len(self.old) :] if f"{path}/".startswith(f"{self.old}/") else path

    def address(self, address: str) -> str:
        if not self.changes_addresses:
            return address
        return Move(printable_name(self.old), printable_name(self.new)).path(address)


NO_MOVE = Move("", "")
