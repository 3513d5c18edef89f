"""Packing small scans together, since each file costs every later command some time, and the disk a block."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from pathlib import Path

from tagweave.files import atomic, discard
from tagweave.sources.rows import SCHEMAS
from tagweave.workspace.scans.index import PACK_PREFIX, ScanIndex, is_pack
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.scans.shards import Scan
from tagweave.workspace.seals import Seal, file_sizes

_LEAST_SCANS = 16
_BYTES_OF_A_SMALL_SCAN = 1 << 18
_BYTES_A_PACK = 1 << 23  # A pack is written again when one of its scans goes.


def tidy_scans(folder: Path, used: Sequence[str]) -> None:
    """Pack the small ones among the `used` scans, and delete all others, also from their packs."""
    index, wanted = ScanIndex(folder), set(used)
    sound = {
        pack for pack, seal in index.packs.items() if all(n in wanted and index.holder(n) == pack for n in seal.members)
    }
    loose = (name for name in dict.fromkeys(used) if index.holder(name) not in sound and index.seal(name))
    sizes = {
        name: size
        for name in loose
        if (size := _bytes(index, name)) < _BYTES_OF_A_SMALL_SCAN or name not in index.names
    }
    if len(sizes) < _LEAST_SCANS and sizes.keys() <= index.names:
        sizes = {}
    first = max((int(name.removeprefix(PACK_PREFIX)) + 1 for name in index.names if is_pack(name)), default=0)
    numbers = dict(zip(sizes, (total // _BYTES_A_PACK for total in accumulate(sizes.values())), strict=True))
    for number, names in groupby(sizes, numbers.__getitem__):
        _pack(index, list(names), folder / f"{PACK_PREFIX}{first + number:09}")
    for name in index.names - sound - (wanted - sizes.keys()):
        discard(folder / name)


def _bytes(index: ScanIndex, name: str) -> int:
    holder = index.holder(name)
    return sum(index.sizes(holder).values()) // (1 if holder == name else len(index.packs[holder].members))


def _pack(index: ScanIndex, names: list[str], folder: Path) -> None:
    tables = ScanTables(index, (Scan(index.folder / name) for name in names))
    seals = {name: seal for name in names if (seal := index.seal(name))}
    with atomic(folder) as partial:
        partial.mkdir()
        for name in SCHEMAS:
            if (table := tables.with_names(name).collect()).height:
                table.write_parquet(partial / f"{name}.parquet", compression_level=1)
        members = {name: [seal.digest, seal.retry, seal.version, seal.companions] for name, seal in seals.items()}
        Seal(file_sizes(partial), members=members).write(partial)
