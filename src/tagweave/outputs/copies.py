"""The pictures' own bytes, copied out as files or as WebDataset shards."""

import io
import json
import re
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from tagweave import logins
from tagweave.errors import InputError, ItemError
from tagweave.outputs.places import marked, safe_name
from tagweave.outputs.rows import ScoredRows, table_parts
from tagweave.outputs.tables import write_table
from tagweave.progress import abridged, counted, say, task
from tagweave.sources.pictures.formats import suffixes
from tagweave.sources.reading import read_images
from tagweave.sources.storage.locations import read_location
from tagweave.workspace.catalog import Catalog

_SAMPLES_A_SHARD = 10_000
_BYTES_A_SHARD = 1 << 30
_LISTED_FAILURES = 20
# Hugging Face's loader would take a file with one of these words in its name for a split, and drop all the others.
_SPLIT_WORD = re.compile(
    r"(?<![^-._ 0-9])(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)(?![^-._ 0-9])"
)
# A formula for a spreadsheet, an option for a shell, or a hidden file.
_AWKWARD_START = re.compile(r"^[\s=+\-@＝＋－＠.]+")


class Picture(NamedTuple):
    row: int
    data: bytes


def write_files(catalog: Catalog, scored: ScoredRows, folder: Path) -> int:
    """One file for each row, and `metadata.csv`. Returns how many there are."""
    names: list[str | None] = [None] * scored.rows.height
    taken, addresses, hashes = set(), scored.rows["image"], scored.rows["sha256"]
    for row, data in _pictures(catalog, scored.rows):
        name = _file_name(addresses[row], suffixes(data))
        name = marked(name, hashes[row]) if name.casefold() in taken or (folder / name).exists() else name
        taken.add(name.casefold())
        (folder / name).write_bytes(data)
        names[row] = name
    rows = scored.rows.with_columns(file_name=pl.Series(names, dtype=pl.String)).drop_nulls("file_name")
    # The loader makes its own column `image`, from `file_name`.
    parts = table_parts(replace(scored, rows=rows, leading=["file_name", *scored.leading]))
    write_table((part.rename({"image": "address"}) for part in parts), folder / "metadata.csv", "csv")
    return rows.height


def write_shards(catalog: Catalog, scored: ScoredRows, output: Path) -> int:
    """Numbered shards in the folder `output`, or else that one file. Returns how many samples there are."""
    table = pl.concat(table_parts(scored)).rename({"image": "url"})
    has_captions, is_split, count, size = bool(table["caption"].count()), output.is_dir(), 0, 0

    def shard_of(picture: Picture) -> int:
        nonlocal count, size
        shard = count // _SAMPLES_A_SHARD + size // _BYTES_A_SHARD
        count, size = count + 1, size + len(picture.data)
        return shard if is_split else 0

    if not is_split:
        tarfile.open(output, "w").close()  # It may stay empty.
    for number, (_, pictures) in enumerate(groupby(_pictures(catalog, scored.rows), shard_of)):
        with tarfile.open(output / f"{number:05}.tar" if is_split else output, "w") as shard:
            for row, data in pictures:
                fields = table.row(row, named=True)
                members = {suffixes(data)[0]: data, ".json": json.dumps(fields).encode()}
                members |= {".txt": (fields["caption"] or "").encode()} if has_captions else {}
                for suffix, content in members.items():
                    member = tarfile.TarInfo(fields["sha256"] + suffix)
                    member.size = len(content)
                    shard.addfile(member, io.BytesIO(content))
    return count


def reading_order(catalog: Catalog, rows: pl.DataFrame) -> list[tuple[int, str]]:
    """Each row's number and location, so that each archive is read in one pass."""
    locations = catalog.images.select("location").collect()["location"].gather(rows["node"])
    return sorted(enumerate(locations), key=lambda pair: read_location(pair[1]))


def report_unread(failures: list[str], total: int) -> None:
    """One picture that cannot be had is listed, and stops nothing."""
    if failures and len(failures) == total:
        raise InputError(f"No picture could be read, so nothing was written. {failures[0]}")
    if failures:
        say("\n  ".join([f"Left out {counted(len(failures), 'picture')}:", *abridged(failures, _LISTED_FAILURES)]))


def _pictures(catalog: Catalog, rows: pl.DataFrame) -> Iterator[Picture]:
    order, failures = reading_order(catalog, rows), []
    with task("Copying", len(order), "images") as advance:
        for (row, _), data in zip(order, read_images(location for _, location in order), strict=True):
            if isinstance(data, ItemError):
                failures.append(f"{rows['image'][row]}: {data}")
            else:
                yield Picture(row, data)
            advance(1)
    report_unread(failures, len(order))


def _file_name(address: str, fitting: tuple[str, ...]) -> str:
    """The address's last part, with one of the `fitting` suffixes, which say what the bytes are."""
    path = unquote(re.sub(r"\?[^#]*", "", address)) if logins.is_url(address) else address
    name = "".join(c if c.isprintable() else "_" for c in path.rstrip("/").rpartition("/")[2])
    name = _AWKWARD_START.sub("", name) or "image"
    name = safe_name(name if name.lower().endswith(fitting) else name + fitting[0])
    return _SPLIT_WORD.sub(lambda word: word[0].capitalize(), name.replace("__", "_", name.startswith("__")))
