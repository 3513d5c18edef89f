"""Pictures with their tags, as one HTML file that can be sent to someone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tagweave.errors import InputError, ItemError
from tagweave.outputs.copies import report_unread
from tagweave.outputs.report.page import write_page
from tagweave.outputs.rows import ScoredRows, table_parts
from tagweave.outputs.thumbnails import small_jpegs
from tagweave.workspace.catalog import Catalog

MOST_PICTURES = 10_000


@dataclass(frozen=True)
class Section:
    scored: ScoredRows
    title: str = ""
    remark: str = ""


def write_gallery(catalog: Catalog, sections: Sequence[Section], path: Path) -> int:
    """Returns the number of pictures."""
    images = pl.concat(section.scored.rows.select("node", "image") for section in sections).unique("node", keep="first")
    if images.height > MOST_PICTURES:
        raise InputError(
            f"A gallery holds at most {MOST_PICTURES:,} pictures, and these are {images.height:,}. "
            "Choose fewer with --top, --tagged or --where."
        )
    jpegs = small_jpegs(catalog, images["node"].to_list())
    failures = [f"{name}: {why}" for node, name in images.rows() if isinstance(why := jpegs[node], ItemError)]
    report_unread(sorted(failures), images.height)
    cards = [_cards(section.scored, jpegs) for section in sections]
    counts = Counter(tag["label"] for part in cards for card in part for tag in card["tags"])
    write_page(path, __name__, "gallery", sections=zip(sections, cards, strict=True), labels=counts.most_common())
    return images.height - len(failures)


def _cards(scored: ScoredRows, jpegs: dict[int, bytes | ItemError]) -> list[dict[str, Any]]:
    rows = (row for part in table_parts(scored) for row in part.iter_rows(named=True))
    return [
        row | {"jpeg": jpegs[node], "tags": _tags(row)}
        for node, row in zip(scored.rows["node"], rows, strict=True)
        if isinstance(jpegs[node], bytes)
    ]


def _tags(row: dict[str, Any]) -> list[dict[str, Any]]:
    labels = sorted(row.get("tags", ()), key=lambda label: -row[f"p_{label}"])
    return [{"label": label, "chance": row[f"p_{label}"], "confirmed": label in row["confirmed"]} for label in labels]
