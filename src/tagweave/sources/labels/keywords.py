"""XMP keywords as labels, from sidecars and from inside the photos."""

import os
from collections.abc import Iterator
from pathlib import Path

from tagweave.errors import InputError, ItemError
from tagweave.sources.labels.columns import looks_like_image
from tagweave.sources.labels.label_file import LabelFile, Row, assemble, other_labels, verdict_table
from tagweave.sources.xmp import Packet

_LISTED_FAILURES = 5


def read(path: Path, partial: bool) -> LabelFile:
    rows: list[Row] = []
    failures = []
    for number, (image, name, sidecars) in enumerate(_subjects(path), 1):
        try:
            packets = [packet for packet in map(Packet.from_sidecar, sidecars) if packet.has_keyword_fields]
            packets = packets or ([Packet.from_image(image)] if image else [])
        except (ItemError, OSError) as error:
            failures.append(f"{name} ({error})")
            continue
        if image is None:
            name = next((packet.address for packet in packets if packet.address), name)
        rows += [(name, label, value, number) for label, value in _verdicts(packets).items()]
    left_out = f" {len(failures):,} files were left out: {'; '.join(failures[:_LISTED_FAILURES])}." if failures else ""
    if not rows:
        raise InputError(f"it holds no VOC annotations, and no XMP keywords other than tagweave's own tags.{left_out}")
    # One of our tags is no reason for a label to exist, but it keeps that label from counting as "no".
    labels = {label.casefold() for _, label, value, _ in rows if label and value}
    rows = [row for row in rows if row[1] and row[1].casefold() in labels]
    reading = f"Read as the XMP keywords of the images that have any; {other_labels(partial)}.{left_out}"
    return assemble("image", verdict_table(rows), not partial, reading)


def _verdicts(packets: list[Packet]) -> dict[str, bool | None]:
    keywords = [keyword.rpartition("|")[2] for packet in packets for keyword in packet.user_keywords()]
    if not keywords:  # Nobody has looked at this image.
        return {}
    ours: dict[str, bool | None] = dict.fromkeys(tag for packet in packets for tag in packet.written_tags)
    return ours | dict.fromkeys(keywords, True)


def _subjects(path: Path) -> Iterator[tuple[Path | None, str, list[Path]]]:
    """Each image with its sidecars, then each sidecar that has no image beside it."""
    if not path.is_dir():
        path.stat()
        names = [name for name in os.listdir(path.absolute().parent) if looks_like_image(name)]  # noqa: PTH208
        yield from (found for found in _in_folder(path.parent, [*names, path.name], path.parent) if found[2])
        return
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from _in_folder(Path(folder), [name for name in names if not name.startswith(".")], path)


def _in_folder(folder: Path, names: list[str], top: Path) -> Iterator[tuple[Path | None, str, list[Path]]]:
    names = sorted(name for name in names if (folder / name).is_file())
    sidecars = {name[:-4]: folder / name for name in names if name.lower().endswith(".xmp")}
    orphans = dict(sidecars)
    for name in filter(looks_like_image, names):
        own = [key for key in (name, name.rpartition(".")[0]) if key in sidecars]
        for key in own:
            orphans.pop(key, None)
        yield folder / name, str((folder / name).absolute()), [sidecars[key] for key in own]
    for key, sidecar in orphans.items():
        yield None, (folder / key).relative_to(top).as_posix(), [sidecar]
