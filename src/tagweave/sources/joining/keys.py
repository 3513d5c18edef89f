"""Follows references to the captures that they mean. Keys are hashed first, so the joins hold only integers."""

import polars as pl

from tagweave.sources import limits
from tagweave.sources.folders.mirrors import FILE_KEY_PREFIX
from tagweave.sources.rows import FALLBACK_SEPARATOR

_ESCAPES = {f"%{ord(character):02X}": character for character in "!$'()*,:;@[]^`{|}"} | {"%20": "+"}
_SIZING = r"(?i)&(?:format|fm|w|h|width|height|size|resize|fit|crop|dpr|q|quality|auto|ssl|strip|imwidth)=[^&]*"


def hashed(column: str) -> pl.Expr:
    return pl.col(column).hash()


def collect(frame: pl.LazyFrame) -> pl.DataFrame:
    return frame.collect(engine="streaming")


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

    def __init__(self, captured_keys: pl.LazyFrame, redirects: pl.LazyFrame) -> None:
        both = {"exact": hashed("key"), "loose": _loosely_hashed("key")}
        self._known = collect(captured_keys.select(**both)).unique("exact").with_columns(node="exact")
        waiting = collect(
            redirects.select(
                **both, target_exact=hashed("target"), target_loose=_loosely_hashed("target"), time=seconds()
            )
        )
        self._index()
        for _ in range(limits.REDIRECTS):
            # A capture outranks a redirect, and of a URL's redirects the latest that leads somewhere wins.
            waiting = waiting.join(self._known, on="exact", how="anti")
            followed = collect(self._look_up(waiting.lazy(), "target_exact", "target_loose").drop_nulls("node"))
            if followed.is_empty():
                break
            followed = followed.sort("time", "node").unique("exact", keep="last")
            self._known = pl.concat([self._known, followed.select(self._known.columns)])
            self._index()

    def resolve(self, references: pl.LazyFrame) -> pl.LazyFrame:
        """Adds `node`, which is null where nothing was captured. `references` needs a `row` number."""
        spellings = (
            references.filter(pl.col("fallbacks").is_not_null())
            .select("row", target=pl.col("fallbacks").str.split(FALLBACK_SEPARATOR))
            .with_columns(rank=pl.int_ranges(pl.col("target").list.len()))
            .explode("target", "rank")
        )
        fallbacks = collect(
            self._with_node(spellings).drop_nulls("node").group_by("row").agg(fallback=pl.col("node").min_by("rank"))
        )
        resolved = self._with_node(references).join(fallbacks.lazy(), on="row", how="left")
        return resolved.with_columns(node=pl.coalesce("node", "fallback")).drop("fallback", "fallbacks")

    def _index(self) -> None:
        self._loose = self._known.group_by("loose").agg(loose_node=pl.col("node").min())

    def _with_node(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        frame = frame.with_columns(exact=hashed("target"), loose=_loosely_hashed("target"))
        return self._look_up(frame, "exact", "loose").drop("exact", "loose")

    def _look_up(self, frame: pl.LazyFrame, exact: str, loose: str) -> pl.LazyFrame:
        return (
            frame.join(self._known.lazy().select("exact", "node"), left_on=exact, right_on="exact", how="left")
            .join(self._loose.lazy(), left_on=loose, right_on="loose", how="left")
            .with_columns(node=pl.coalesce("node", "loose_node"))
            .drop("loose_node")
        )
