"""XMP keywords as labels, from sidecars and from inside the photos."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from tagweave.errors import InputError, ItemError
from tagweave.labels.files.label_file import MOST_LISTED, LabelFile, Row, from_rows, left_out, other_labels
from tagweave.labels.identity import label_key
from tagweave.labels.taxonomy import Taxonomy
from tagweave.labels.xmp.embedded import embedded_packet
from tagweave.labels.xmp.foreign import with_usual_keywords
from tagweave.labels.xmp.keywords import ADDRESS, Keywords, Levels, Names, has_keywords, keyed
from tagweave.labels.xmp.owners import Siblings
from tagweave.progress import abridged
from tagweave.sources.metadata.packet import Packet
from tagweave.spreadsheets.columns import looks_like_image

_SHARED = "it could be for any of several files"


class _Said(NamedTuple):
    """What the keywords say of one image."""

    name: str
    row: int
    yes: Names
    no: Names
    unknown: Names


def read(path: Path, partial: bool) -> LabelFile:
    images: list[_Said] = []
    failures: list[str] = []
    deleted: Names = {}
    paths: dict[Levels, None] = {}
    for number, (image, name, sidecars) in enumerate(_subjects(path, failures), 1):
        try:
            packets = list(filter(has_keywords, (with_usual_keywords(Packet.from_sidecar(own)) for own in sidecars)))
            packets = packets or ([embedded_packet(image)] if image and looks_like_image(image.name) else [])
        except (ItemError, OSError) as error:
            failures.append(f"{name} ({error})")
            continue
        if image is None:
            name = next((address for packet in packets for address in packet.values(ADDRESS)), name)
        keywords = [Keywords(packet) for packet in packets]
        said = _said(name, number, keywords)
        paths |= dict.fromkeys(item.path for found in keywords for item in found.items if len(item.path) > 1)
        paths |= dict.fromkeys(path for found in keywords for key, path in found.paths.items() if key in said.no)
        deleted |= {key: label for found in keywords for key, label in found.deleted_labels.items() if key in said.no}
        if said.yes or said.no:  # Otherwise nobody has looked at this image.
            images.append(said)
    given = {key: label for image in images for key, label in image.yes.items()}
    taxonomy, spelt, unplaced = _hierarchy(paths, deleted | given)
    above = {level: spelt[level] for key in given for level in taxonomy.path(key)[:-1]}
    rows = list(_rows(images, above | given, deleted, partial))
    if not rows:
        raise InputError(
            f"it holds no VOC annotations, and no XMP keywords other than tagweave's own tags.{left_out(failures)}"
        )
    noes = ", with a no for each deleted tag" if any(value is False for _, _, value, _ in rows) else ""
    reading = (
        f"Read as the XMP keywords of the images that have any{noes}; {other_labels(partial)}.{left_out(failures)}"
    )
    if unplaced:
        reading += f" Filed in several places, and so given no parent: {', '.join(abridged(unplaced, MOST_LISTED))}."
    file = from_rows(rows, partial, reading, above.values())
    labels = keyed(file.labels)
    parents = {child: parent for child, parent in taxonomy.parents.items() if child in labels and parent in labels}
    return replace(file, parents={labels[child]: labels[parent] for child, parent in parents.items()})


def _hierarchy(paths: Iterable[Levels], labels: Names) -> tuple[Taxonomy, Names, list[str]]:
    """The parents, by key; each key's spelling; and the levels that have several parents, or are their own."""
    paths = [path for path in paths if label_key(path[-1]) in labels]
    spelt, above = keyed(level for path in paths for level in path), defaultdict(set)
    for path in paths:
        for parent, child in pairwise(key for key, _ in groupby(map(label_key, path))):  # New York|New York
            above[child].add(parent)
    taxonomy, unplaced = Taxonomy(), []
    for child, (parent, *others) in above.items():
        if others or child in taxonomy.path(parent):
            unplaced.append(spelt[child])
        else:
            taxonomy.parents[child] = parent
    return taxonomy, spelt, unplaced


def _said(name: str, row: int, keywords: list[Keywords]) -> _Said:
    yes = {key: label for found in keywords for key, label in found.users.items()}
    no = {key: label for found in keywords for key, label in found.deleted.items()}
    upper = {key: label for found in keywords for key, label in found.upper_levels.items()}
    ours = {key: label for found in keywords for key, label in found.written.items()}
    disputed = {key: label for key, label in yes.items() if key in no}  # By the image's two sidecars.
    yes, no = _without(yes, disputed), _without(no, disputed | upper)
    return _Said(name, row, yes, no, _without(ours | upper | disputed, yes | no))


def _rows(images: list[_Said], given: Names, deleted: Names, partial: bool) -> Iterator[Row]:
    """A missing keyword is a no only where the user gives keywords, and only for those that the user gives."""
    labels, only_deleted = deleted | given, _without(deleted, given)
    for image in images:
        if not image.yes and labels.keys().isdisjoint(image.no):
            continue
        unknown = image.unknown
        if not partial:
            unknown = unknown | _without(only_deleted if image.yes else labels, image.no)
        for names, value in (unknown, None), (image.yes, True), (image.no, False):
            yield from ((image.name, label, value, image.row) for key, label in names.items() if key in labels)


def _without(names: Names, others: Names) -> Names:
    return {key: name for key, name in names.items() if key not in others}


def _subjects(path: Path, failures: list[str]) -> Iterator[tuple[Path | None, str, list[Path]]]:
    """Each image with its sidecars, then each sidecar that has no image beside it."""
    if not path.is_dir():
        path.stat()
        siblings = Siblings(path.parent)
        failures += [f"{path} ({_SHARED})"] if path in siblings.shared() else []
        for image, name, own in _in_folder(siblings, path.parent):
            if path in own or path == image:
                yield image, name, own if path == image else [path]
        return
    for folder, subfolders, _ in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        siblings = Siblings(Path(folder))
        failures += [f"{sidecar} ({_SHARED})" for sidecar in siblings.shared()]
        yield from (found for found in _in_folder(siblings, path) if not Path(found[1]).name.startswith("."))


def _in_folder(siblings: Siblings, top: Path) -> Iterator[tuple[Path | None, str, list[Path]]]:
    folder = siblings.folder
    for name in siblings.media:
        sidecars = [sidecar for sidecar in siblings.sidecars(name) if sidecar.is_file()]
        if (sidecars or looks_like_image(name)) and (folder / name).is_file():
            yield folder / name, str((folder / name).absolute()), sidecars
    for sidecar in filter(Path.is_file, siblings.orphans()):
        yield None, sidecar.with_suffix("").relative_to(top).as_posix(), [sidecar]
