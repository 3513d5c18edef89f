"""SidecarTags as XMP sidecars, merged into those that exist. The images themselves are never written to."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from tagweave.errors import InputError, ItemError, TagweaveError
from tagweave.files import atomic
from tagweave.labels.taxonomy import Taxonomy
from tagweave.labels.xmp import keywords as xmp
from tagweave.labels.xmp.embedded import embedded_packet
from tagweave.labels.xmp.owners import Siblings
from tagweave.outputs.places import Place, placed
from tagweave.outputs.sidecar_tags import Labels, SidecarTags, set_tags, tag_key
from tagweave.progress import abridged, task
from tagweave.sources.metadata.packet import Packet, xml_text

_LISTED_FAILURES = 20
_TAG_FIELDS = {*xmp.KEYWORD_FIELDS, *xmp.OWN_FIELDS}


@dataclass
class SidecarSummary:
    created: int = 0
    merged: int = 0
    unchanged: int = 0  # Images with no tag and no sidecar too.
    failed: list[str] = field(default_factory=list)  # One line for each file that was left as it was, with the cause.

    def __str__(self) -> str:
        lines = [
            f"XMP sidecars: {self.created:,} new, {self.merged:,} updated, {self.unchanged:,} with nothing to change."
        ]
        if self.failed:
            lines += [f"Left {len(self.failed):,} as they were:", *abridged(self.failed, _LISTED_FAILURES)]
        return "\n  ".join(lines)


def write_sidecars(
    rows: pl.DataFrame,
    labels: list[str],
    folder: Path,
    short_names: bool = False,
    former: Mapping[str, str | None] = {},
    taxonomy: Taxonomy | None = None,
) -> SidecarSummary:
    """Write `a.jpg.xmp` for each row (address, path, tags), or with `short_names` the `a.xmp` that Lightroom reads.

    A sidecar lies beside its photo if that is under `folder`, and otherwise at the image's address below `folder`.
    SidecarTags written earlier for any of `labels` are replaced. All else in an existing sidecar is kept.

    The optional column `confirmed` lists the tags that have a yes verdict, and `confirmed_at` the ISO 8601 time of
    each. `former` maps label names that are no longer in use to the new name, or to None for a forgotten label.
    A tag that has a parent in the `taxonomy` is written as a hierarchy.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: XMP sidecars need a folder, and this is a file")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TagweaveError(f"Cannot write sidecars to {folder}: {error.strerror or error}.") from error
    folder = folder.resolve()
    images = list(placed(rows.select("address", "path").iter_rows(), folder))
    planned = defaultdict(list)
    for image in images:
        planned[image.place.parent].append(image.place.name)
    siblings = cache(lambda parent: Siblings(parent, planned[parent]))
    writer = _Writer(folder, Labels(labels, former, taxonomy), short_names, siblings)
    with task("Writing sidecars", len(images), "images") as advance:
        for image in images:
            writer.write(image, _tags(rows.row(image.row, named=True)))
            advance(1)
    if writer.has_failed:
        raise TagweaveError(f"No sidecar could be written. {writer.summary}")
    return writer.summary


def _tags(row: dict[str, Any]) -> SidecarTags:
    tags = SidecarTags(xmp.keyed(map(xml_text, row["tags"] or [])))
    if "confirmed" not in row:
        return tags
    keys = [tag_key(tag) for tag in row["confirmed"] or []]
    times = [time and datetime.fromisoformat(time).timestamp() for time in row.get("confirmed_at") or []]
    return replace(tags, confirmed=dict(zip(keys, times or [None] * len(keys), strict=True)))


@dataclass(frozen=True)
class _Draft:
    sidecar: Path
    packet: Packet
    before: bytes | None  # None if there is no such file yet.
    saved: float | None  # When the file that the packet came from last changed.


@dataclass
class _Writer:
    folder: Path
    labels: Labels
    short_names: bool
    siblings: Callable[[Path], Siblings]
    summary: SidecarSummary = field(default_factory=SidecarSummary)
    _found_up_to_date: bool = False
    _was_refused: bool = False

    @property
    def has_failed(self) -> bool:
        """A damaged sidecar among good ones is no failure, even when those are all up to date."""
        if self.summary.created or self.summary.merged or not self.summary.failed:
            return False
        return self._was_refused or not self._found_up_to_date

    def write(self, image: Place, tags: SidecarTags) -> None:
        neighbours = self.siblings(image.file.parent).sidecars(image.file.name) if image.file else []
        targets, drafts = self._targets(image), []
        for sidecar in dict.fromkeys([*targets, *neighbours]):
            try:
                drafts.append(self._draft(image, sidecar, neighbours, bool(tags.names), sidecar in targets))
            except (ItemError, OSError) as error:
                if sidecar in targets:
                    self._fail(sidecar, error)
        # A tag that was deleted from one of the image's sidecars is not written to another.
        deleted = {key for draft in drafts for key in set_tags(draft.packet, tags, self.labels, draft.saved)}
        kept = replace(tags, names={key: name for key, name in tags.names.items() if key not in deleted})
        for draft in drafts:
            if draft.sidecar in targets:
                if len(drafts) > 1 and kept != tags:
                    set_tags(draft.packet, kept, self.labels, draft.saved)
                self._save(image, draft, bool(tags.names))

    def _targets(self, image: Place) -> list[Path]:
        """Those that exist, or a new one."""
        there, name = self.siblings(image.place.parent), image.place.name
        existing = there.sidecars(name)
        files = [image.place, *filter(None, [image.file])]
        if self.short_names and all(self.siblings(file.parent).owns_short_name(file.name) for file in files):
            return [*existing, there.new_sidecar(name, short=True)]
        return existing or [there.new_sidecar(name, short=False)]

    def _draft(self, image: Place, sidecar: Path, neighbours: list[Path], has_tags: bool, is_target: bool) -> _Draft:
        real = sidecar.resolve()
        if is_target and (not real.is_relative_to(self.folder) or real.suffix.lower() != ".xmp"):
            raise ItemError("a symbolic link leads to another kind of file, or out of the output folder")
        exists = real.exists()
        if not exists and not has_tags:
            return _Draft(sidecar, Packet(), None, None)
        # A new sidecar starts as a copy of the one beside the photo, so that it can take that one's place.
        start = real if exists else next(iter(neighbours), None)
        if start and not start.is_file():
            raise ItemError("it is not a regular file")
        packet = Packet.from_sidecar(start) if start else Packet()
        draft = _Draft(sidecar, packet, packet.to_bytes() if exists else None, start.stat().st_mtime if start else None)
        if image.file and image.file.is_file():
            _carry_over(image.file, packet, is_new=start is None, has_tags=has_tags)
        return draft

    def _save(self, image: Place, draft: _Draft, has_tags: bool) -> None:
        exists = draft.before is not None
        if draft.packet.to_bytes() == draft.before or not (exists or has_tags):
            self.summary.unchanged += 1
            self._found_up_to_date |= exists and has_tags
            return
        if image.file != image.place:
            draft.packet.set_default(xmp.ADDRESS, image.address)
        try:
            with atomic(draft.sidecar.resolve()) as partial:
                partial.write_bytes(draft.packet.to_bytes())
        except OSError as error:
            self._was_refused = True
            self._fail(draft.sidecar, error)
        else:
            self.summary.merged += exists
            self.summary.created += not exists

    def _fail(self, sidecar: Path, error: Exception) -> None:
        self.summary.failed.append(f"{sidecar}: {getattr(error, 'strerror', None) or error}")


def _carry_over(photo: Path, packet: Packet, is_new: bool, has_tags: bool) -> None:
    """Copy what the sidecar would hide. What another program left out of its sidecar may have been removed."""
    if is_new:
        packet.copy_missing(embedded_packet(photo, strict=False))
    elif packet.has(xmp.WRITTEN) and not packet.has(xmp.FORMAT) and packet.fields() <= _TAG_FIELDS:
        packet.copy_missing(embedded_packet(photo, strict=False), left_out=_TAG_FIELDS)  # Format 1 took only keywords.
    elif has_tags and not xmp.has_keywords(packet):
        inside = embedded_packet(photo, strict=False)
        packet.copy_missing(inside, left_out=inside.fields() - _TAG_FIELDS)
