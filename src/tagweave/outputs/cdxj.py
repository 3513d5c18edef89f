"""A sorted CDXJ index of captures with their tags, which replay tools such as pywb load."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import polars as pl
from surt import surt

from tagweave.errors import InputError
from tagweave.outputs.details import image_rows
from tagweave.outputs.rows import ScoredRows, table_parts
from tagweave.progress import counted, say
from tagweave.sources.rows import FRAME_MARK, INLINE_PREFIX
from tagweave.workspace.catalog import Catalog

# A frame or a picture in a data URI is no record, and a file that was gzipped whole has no offsets.
_IS_RECORD = pl.all_horizontal(
    pl.col("captured", "archive", "offset").is_not_null(),
    ~pl.col("image").str.contains(f"^{INLINE_PREFIX}|{FRAME_MARK}"),
)
_PLACE = "filename", "offset", "length"
_WACZ = re.compile(r".*\.wacz#(?:archive/)?", re.IGNORECASE)


def write_index(catalog: Catalog, scored: ScoredRows, file: BinaryIO) -> int:
    """Returns the number of lines."""
    records = image_rows(catalog, every_capture=True).filter(_IS_RECORD)
    if records.is_empty():
        raise InputError("A CDXJ index points into WARC or ARC files, and this workspace has no image in one.")
    filename = pl.col("archive").replace(_file_names(records["archive"].unique().to_list())).alias("filename")
    originals = records.filter(~pl.col("is_revisit")).unique("node", keep="first").with_columns(filename)
    # The selection may leave out the capture that a revisit repeats, so each revisit says where its content is.
    originals = originals.select("node", pl.col(_PLACE).name.prefix("orig."), is_revisit=True)
    rows = scored.rows.filter(_IS_RECORD).with_columns(filename).join(originals, ["node", "is_revisit"], "left")
    if left_out := scored.rows.height - rows.height:
        say(f"Left out {counted(left_out, 'row')} with no record of its own in an archive.")
    file.writelines(sorted(line.encode() for part in table_parts(replace(scored, rows=rows)) for line in _lines(part)))
    return rows.height


def _file_names(archives: list[str]) -> dict[str, str]:
    """From the folder that holds them all. Those in a WACZ go by their own names, as in its index."""
    loose = [name for name in archives if not _WACZ.match(name)]
    shared = posixpath.commonprefix(loose).rpartition("/")
    return {name: _WACZ.sub("", name).removeprefix(shared[0] + shared[1]) for name in archives}


def _lines(part: pl.DataFrame) -> Iterator[str]:
    scores = [name for name in part.columns if name.startswith("p_")]
    for row in part.iter_rows(named=True):
        fields: dict[str, Any] = {"url": row["image"], "mime": row["type"], "digest": row["digest"]}
        fields |= {name: row[name] for place in _PLACE for name in (place, f"orig.{place}")}
        fields = {name: str(value) for name, value in fields.items() if value is not None}
        fields |= {"tags": "|".join(row.get("tags", ()))} | {name: round(row[name], 4) for name in scores}
        timestamp = re.sub(r"\D", "", row["captured"])[:14].ljust(14, "0")
        yield f"{_key(row['image'])} {timestamp} {json.dumps(fields)}\n"


def _key(url: str) -> str:
    try:
        key: str = surt(url)
    except ValueError:  # Such as a port that is no number.
        key = url
    return re.sub(r"\s", "%20", key)
