"""Follows references to the captures that they mean. Keys are hashed first, so the joins hold only integers."""

import polars as pl

from tagweave.execution.shuffling import Buckets
from tagweave.sources import limits
from tagweave.sources.folders.mirrors import FILE_KEY_PREFIX
from tagweave.sources.rows import FALLBACK_SEPARATOR

_ESCAPES = {f"%{ord(character):02X}": character for character in "!$'()*,:;@[]^`{|}"} | {"%20": "+"}
_SIZING = r"(?i)&(?:format|fm|w|h|width|height|size|resize|fit|crop|dpr|q|quality|auto|ssl|strip|imwidth)=[^&]*"


def hashed(column: str) -> pl.Expr:
    return pl.col(column).hash()


def seconds(column: str = "captured") -> pl.Expr:
    """A capture time as a number; 0 where there is none."""
    time = pl.col(column).str.slice(0, 19).str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False, time_unit="ms")
    return time.dt.epoch("s").fill_null(0)


def unsized(column: str) -> pl.Expr:
    """A hash of the URL without those parts of its query that ask an image server for a size or a format."""
    bare = pl.col(column).str.replace("?", "?&", literal=True).str.replace_all(_SIZING, "").str.strip_suffix("?")
    return bare.str.replace(r"^https?://(?:www\.)?", "").hash()


def _loosely_hashed(column: str) -> pl.Expr:
    """Browsers upgrade http to https, servers take most escapes either way, and many file systems ignore case."""
    key = pl.col(column)
    bare = key.str.strip_prefix("https://").str.strip_prefix("http://").str.strip_prefix("www.").str.strip_suffix("?")
    url = bare.str.replace_many(_ESCAPES)
    return pl.when(key.str.starts_with(FILE_KEY_PREFIX)).then(key.str.to_lowercase()).otherwise(url).hash()


class CaptureIndex:
    """Every key that leads to a capture, directly or through redirects. `node` is the hash of the capture's key."""

    def __init__(self, captured: Buckets, redirects: Buckets) -> None:
        known = captured.select(**_spellings("key")).with_columns(node="exact").kept()
        self._exact, self._loose = known.by("exact"), known.by("loose")
        own = {"own_exact": hashed("key"), "own_loose": _loosely_hashed("key")}
        waiting = redirects.select(**own, **_spellings("target"), time=seconds()).by("own_exact")
        for _ in range(0 if waiting.is_empty() else limits.REDIRECTS):
            # A capture outranks a redirect, and of a URL's redirects the latest that leads somewhere wins.
            waiting = waiting.meet(self._exact.select(own_exact="exact"), "own_exact", "anti").kept()
            followed = self._look_up(waiting).select("node", "time", exact="own_exact", loose="own_loose").by("exact")
            if followed.is_empty():
                break
            followed = followed.map(lambda rows: rows.sort("time", "node").unique("exact", keep="last")).kept()
            self._exact, self._loose = self._exact + followed, self._loose + followed.by("loose")

    def resolve(self, references: Buckets) -> Buckets:
        """row and node of those that lead to a capture, in their own buckets."""

        def spellings(rows: pl.LazyFrame) -> pl.LazyFrame:
            fallbacks = (
                rows.filter(pl.col("fallbacks").is_not_null())
                .select("row", target=pl.col("fallbacks").str.split(FALLBACK_SEPARATOR))
                .with_columns(rank=pl.int_ranges(1, pl.col("target").list.len() + 1, dtype=pl.UInt16))
                .explode("target", "rank")
            )
            targets = rows.select("row", "target", rank=pl.lit(0, pl.UInt16))
            return pl.concat([targets, fallbacks]).select("row", "rank", **_spellings("target"))

        found = self._look_up(references.map(spellings)).home()
        return found.map(lambda rows: rows.group_by("row").agg(pl.col("node").min_by("rank"))).kept()

    def _look_up(self, wanted: Buckets) -> Buckets:
        """The rows that are found, with `node` in place of `exact` and `loose`."""
        exact = self._exact.map(lambda known: known.select("exact", "node").unique())
        loose = self._loose.map(lambda known: known.group_by("loose").agg(pl.col("node").min()))
        tried = wanted.by("exact").meet(exact, "exact", "left").drop("exact").kept()
        is_found = pl.col("node").is_not_null()
        return (tried.filter(is_found) + tried.filter(~is_found).drop("node").by("loose").meet(loose, "loose")).drop(
            "loose"
        )


def _spellings(column: str) -> dict[str, pl.Expr]:
    return {"exact": hashed(column), "loose": _loosely_hashed(column)}
