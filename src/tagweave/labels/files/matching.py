"""Finding the image or page that a row of a label file means. The most exact reading that finds anything decides."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from tagweave.labels.files.label_file import SPLIT_NAME
from tagweave.logins import without_user
from tagweave.sources.urls import canonical

Form = Callable[[pl.Expr], pl.Expr]

MAX_DEPTH = 32  # Of a longer path, only this many last parts are compared.
_MAX_HASHED_BYTES = 2**30
_URL = r"(?i)^(?:https?|ftp)://"
_ABSOLUTE = r"(?i)^\"?(?:[a-z]:[\\/]|[\\/]|~[\\/]|file:)"
# Label Studio gives an upload a random start to its name, and serves a local file under a query.
_LABEL_STUDIO = r"^(?:https?://[^/]+)?/data/(?:upload/(?:\d+/)?(?:[0-9a-f]{8}-)?|local-files/?\?d=)"
_TARGETS = pl.Schema({"name": pl.String, "target": pl.String, "count": pl.UInt32})


def match_images(names: pl.Series, addresses: pl.DataFrame, folder: Path | None = None) -> pl.DataFrame:
    """name, sha256 and problem for each distinct name. `addresses` has the columns address, sha256 and path.

    `folder` is that of the file with the names.
    """
    known = addresses.select(key="address", target="sha256")
    files = addresses.select(key="path", target="sha256").drop_nulls()
    hashes = addresses.select(key="sha256", target="sha256")
    search = _Search(names)
    search.by_key(known, pl.col("name"))
    search.by_key(hashes, pl.col("name").str.to_lowercase().str.strip_prefix("sha256:"))
    search.by_key(files, pl.col("name"))
    if folder:
        search.by_key(
            files,
            folder.as_posix() + "/" + pl.col("name").str.replace_all("\\", "/", literal=True).str.strip_prefix("./"),
        )
    search.by_canonical_url(known)
    on_this_machine = search.by_file_content(hashes)
    search.by_tail(pl.concat([known, files]), _IMAGE_FORMS, keep_whole=on_this_machine, by_file_name=True)
    return search.result("sha256", "image", "give more of its path, or its SHA-256")


def match_pages(names: pl.Series, pages: pl.DataFrame) -> pl.DataFrame:
    """name, address and problem for each distinct name. `pages` has the column address."""
    known = pages.select(key="address", target="address")
    search = _Search(names)
    search.by_key(known, pl.col("name"))
    search.by_canonical_url(known)
    search.by_tail(known, _PAGE_FORMS, keep_whole=[], by_file_name=False)
    return search.result("address", "page", "give more of its address")


def without_logins(names: pl.Series) -> pl.Series:
    with_login = names.filter(names.str.contains("://.*@")).unique()
    return names.replace(with_login, _map(with_login, without_user)) if len(with_login) else names


def _as_is(path: pl.Expr) -> pl.Expr:
    return path


def _folded(path: pl.Expr) -> pl.Expr:
    return path.str.to_lowercase().str.strip_prefix("www.")


def _without_query(path: pl.Expr) -> pl.Expr:
    return path.str.replace(r"/?\?.*", "")


def _stem(path: pl.Expr) -> pl.Expr:
    return _without_query(path).str.replace(r"\.[A-Za-z][A-Za-z0-9]{1,4}$", "")


def _number(path: pl.Expr) -> pl.Expr:
    """A spreadsheet turns the name 000012 into 12."""
    return path.str.replace(r"(^|/)0*(\d+)(?:\.0)?$", "${1}${2}")


def _without_index(path: pl.Expr) -> pl.Expr:
    return _folded(path).str.replace(r"/index\.(?:html?|php)$", "")


# How the name and the address are each reduced before their tails are compared.
_IMAGE_FORMS: list[tuple[Form, Form]] = [
    (_as_is, _as_is),
    (_as_is, _without_query),
    (_as_is, _stem),
    (_folded, _folded),
    (_folded, lambda path: _folded(_without_query(path))),
    (_folded, lambda path: _folded(_stem(path))),
    (lambda path: _number(_folded(path)), lambda path: _number(_folded(_stem(path)))),
]
_PAGE_FORMS: list[tuple[Form, Form]] = [
    (_as_is, _as_is),
    (_without_index, _without_index),
    (_folded, lambda path: _folded(_stem(path))),
]


class _Search:
    """The names still to be placed, and what was found for the others."""

    def __init__(self, names: pl.Series) -> None:
        self._names = names.cast(pl.String).unique(maintain_order=True).to_frame("name")
        self._open = self._names.filter(pl.col("name") != "")
        self._found = [pl.DataFrame(schema=_TARGETS)]

    def by_key(self, known: pl.DataFrame, key: pl.Expr) -> None:
        if self._open.height:
            self._settle(_look_up(self._open.with_columns(key=key), known))

    def by_canonical_url(self, known: pl.DataFrame) -> None:
        urls = self._open.filter(pl.col("name").str.contains(_URL))
        self._settle(_look_up(urls.with_columns(key=_map(urls["name"], canonical)), known))
        self.by_key(known, pl.lit(without_logins(self._open["name"])))

    def by_file_content(self, hashes: pl.DataFrame) -> list[str]:
        """An absolute path may name another copy of the image. Returns the names that are files on this machine."""
        paths = self._open.filter(pl.col("name").str.contains(_ABSOLUTE))
        files = paths.with_columns(key=_map(paths["name"], _file_hash)).drop_nulls()
        self._settle(_look_up(files, hashes))
        return files["name"].to_list()

    def by_tail(
        self, known: pl.DataFrame, forms: list[tuple[Form, Form]], keep_whole: list[str], by_file_name: bool
    ) -> None:
        if self._open.is_empty():
            return
        names = self._open.with_columns(path=_comparable(self._open["name"].str.replace(_LABEL_STUDIO, "/")))
        known = known.with_columns(path=_comparable(known["key"])).drop("key")
        folders = known["path"].str.extract(r"([^/]*)/[^/]*$").unique().drop_nulls().str.to_lowercase()
        if by_file_name:
            known = _with_similar_file_name(known, names)
        for name_form, known_form in forms:
            wanted = self._still_open(names).with_columns(name_form(pl.col("path")))
            if wanted.is_empty():
                return
            candidates = _with_same_ending(known.with_columns(known_form(pl.col("path"))), wanted)
            for (depth,), group in wanted.group_by(_depth(pl.col("path")).clip(1, MAX_DEPTH)):
                self._settle(_look_up(_with_tail(group, depth), _with_tail(candidates, depth)))
        elsewhere = (~pl.col("name").str.contains(_URL) | pl.col("name").str.contains(_LABEL_STUDIO)) & ~pl.col(
            "name"
        ).is_in(keep_whole)
        self._by_shared_tail(self._still_open(names).filter(elsewhere), known, folders)

    def _by_shared_tail(self, names: pl.DataFrame, known: pl.DataFrame, folders: pl.Series) -> None:
        """A path from another machine or folder shares only its end with the address. The longest such end decides.

        `train/1.jpg` must not fall to `test/1.jpg`, so a relative path in a split's folder, or in one that the
        workspace has too, must end in a whole address. An image that another name claims as well is not taken.
        """
        if names.is_empty():
            return
        names = names.with_columns(_folded(pl.col("path")))
        known = _with_same_ending(known.with_columns(_folded(pl.col("path"))), names)
        deepest = known.select(_depth(pl.col("path")).max()).item() or 0
        parent = pl.col("path").str.extract(r"([^/]*)/[^/]*$")
        is_foreign = ~parent.str.contains(f"^{SPLIT_NAME}$") & ~parent.is_in(folders.implode())
        is_absolute = pl.col("name").str.contains(_ABSOLUTE) | is_foreign.fill_null(False)
        for depth in range(min(deepest, MAX_DEPTH), 0, -1):
            wanted = _with_tail(self._still_open(names).filter(_depth(pl.col("path")) > depth), depth)
            whole = known.filter(_depth(pl.col("path")) == depth)
            found = pl.concat(
                [
                    _look_up(wanted.filter(is_absolute), _with_tail(known, depth)),
                    _look_up(wanted.filter(~is_absolute), _with_tail(whole, depth)),
                ]
            ).join(wanted.select("name", "path"), on="name")
            claimed = pl.concat(self._found).filter(count=1)["target"]
            contested = (pl.col("path").n_unique().over("target") > 1) | pl.col("target").is_in(claimed.implode())
            self._settle(
                found.with_columns(count=pl.when(contested & (pl.col("count") == 1)).then(0).otherwise("count"))
            )

    def result(self, column: str, noun: str, advice: str) -> pl.DataFrame:
        count = pl.col("count").fill_null(0)
        problem = (
            pl.when(pl.col("name") == "")
            .then(pl.lit(f"the row names no {noun}"))
            .when(count == 0)
            .then(pl.lit(f"matches no {noun}"))
            .when(count > 1)
            .then(pl.format(f"matches {{}} {noun}s; {advice}", count))
        )
        found = self._names.join(pl.concat(self._found), on="name", how="left", maintain_order="left")
        return found.select("name", pl.when(count == 1).then("target").alias(column), problem=problem)

    def _settle(self, found: pl.DataFrame) -> None:
        if found.height:
            self._found.append(found.select(_TARGETS.names()).cast(_TARGETS))
            self._open = self._open.join(found, on="name", how="anti")

    def _still_open(self, names: pl.DataFrame) -> pl.DataFrame:
        return names.join(self._open, on="name", how="semi")


def _look_up(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """name, target and the number of distinct targets, for the names whose key is known."""
    if wanted.is_empty():
        return pl.DataFrame(schema=_TARGETS)
    # Counting before the join keeps a million images called index.jpg from multiplying with a million names.
    hits = known.select("key", "target").join(wanted, on="key", how="semi").unique()
    targets = hits.group_by("key").agg(pl.col("target").first(), count=pl.len())
    return wanted.join(targets, on="key").select(_TARGETS.names()).cast(_TARGETS)


def _comparable(texts: pl.Series) -> pl.Series:
    """A URL or a path of any system as `a/b/c.jpg`, without scheme, fragment, escapes or leading dots."""
    text = pl.col("text").str.strip_chars('"<>').str.replace(r"^'([=+@-])", "$1")  # A spreadsheet's text marker.
    text = pl.when(text.str.contains(_URL)).then(text.str.replace("#.*", "")).otherwise(text)
    texts = texts.to_frame("text").select(text).to_series()
    escaped = texts.str.contains("%", literal=True).arg_true()
    if len(escaped):
        texts = texts.scatter(escaped, _map(texts.gather(escaped), unquote))
    foreign = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if len(foreign):
        texts = texts.scatter(foreign, texts.gather(foreign).str.normalize("NFC"))
    return (
        texts.str.replace_all("\\", "/", literal=True)
        .str.replace(r"(?i)^(?:(?:https?|ftp|file):)?(?:\.{0,2}/)+", "")
        .str.replace_all(r"/(?:\.?/)+", "/")
        .str.strip_chars_end("/")
    )


def _depth(path: pl.Expr) -> pl.Expr:
    return path.str.count_matches("/", literal=True) + 1


def _tail(depth: int) -> pl.Expr:
    parts = pl.col("path").str.split("/")
    return parts.list.last() if depth == 1 else parts.list.tail(depth).list.join("/")


def _with_tail(frame: pl.DataFrame, depth: int) -> pl.DataFrame:
    return frame.filter(_depth(pl.col("path")) >= depth).with_columns(key=_tail(depth))


def _with_similar_file_name(known: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """One pass that keeps all that any form of an image's name can match, so that the forms see few addresses."""
    core = _tail(1).str.to_lowercase().str.strip_prefix("www.").str.replace(r"[.?].*", "").str.strip_chars_start("0")
    has_query = pl.col("path").str.contains("?", literal=True)
    return known.filter(core.is_in(wanted.select(core).to_series().implode()) | has_query)


def _with_same_ending(known: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    return known.filter(_tail(1).is_in(wanted.select(_tail(1)).to_series().implode()))


def _map(texts: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    return pl.Series([function(text) for text in texts], dtype=pl.String)


def _file_hash(name: str) -> str | None:
    # Opening a network path would hand the user's Windows credentials to whatever host the label file names.
    if name.replace("\\", "/").startswith("//") or not os.path.isfile(name):  # noqa: PTH113
        return None
    try:
        with Path(name).open("rb") as file:
            if 0 < os.fstat(file.fileno()).st_size <= _MAX_HASHED_BYTES:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        pass
    return None
