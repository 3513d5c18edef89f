"""Walks a source folder without leaving it, and decides by name what in it can matter."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tagweave.errors import ItemError
from tagweave.files import PARTIAL_PREFIX
from tagweave.sources import storage
from tagweave.sources.pieces import Entry
from tagweave.sources.storage import Listed
from tagweave.sources.suffixes import ARCHIVE_NAME, PAGE_NAME
from tagweave.sources.text import printable_name

WORKSPACE_MANIFEST = "tagweave-workspace.json"

# Labels, outputs and sidecars come and go beside the photos. They must not make a source look changed.
_NEVER_READ = re.compile(
    rf"\A(\._|~\$|\.~lock|{re.escape(PARTIAL_PREFIX)}|\.DS_Store\Z|desktop\.ini\Z)"
    r"|\A[^?@]*\.(csv|tsv|xlsx|jsonl?|ndjson|xmp|xml|txt|md|log|js|py|ya?ml|toml|safetensors|cdxj?|idx|db|aae)\Z",
    re.IGNORECASE,
)
_SYSTEM_FOLDER = re.compile(
    r"\.(git|hg|svn|venv|cache|thumbnails|dtrash|AppleDouble|Spotlight-V100|fseventsd|ipynb_checkpoints|@__thumb)"
    rf"|\.Trash.*|__MACOSX|@eaDir|\$RECYCLE\.BIN|#recycle|hts-cache|.*\.lrdata|{re.escape(PARTIAL_PREFIX)}.*",
    re.IGNORECASE,
)
_VOC_MASKS = re.compile(r"Segmentation(Class|Object)\w*")
_COCO_ANNOTATIONS = re.compile(r"(instances|panoptic|stuff)_.*\.json")


def walk(root: str, address: str) -> Iterator[Entry]:
    """Everything under the folder `root`, in a fixed order."""
    pending = [(root, address, False, False)]
    while pending:
        path, address, in_folder_page, under_link = pending.pop()
        try:
            children = storage.list_folder(path)
        except OSError as error:
            yield Entry("skipped", path, address, root, reason="unreadable file", detail=error.strerror or str(error))
            continue
        names = {child.name for child in children}
        if WORKSPACE_MANIFEST in names:
            continue
        children = [child for child in children if can_matter(child) and not _is_shard_index(child, names)]
        is_page = any(child.is_folder or not ARCHIVE_NAME.search(child.name) for child in children) and not any(
            PAGE_NAME.search(child.name) for child in children
        )
        folders, entries = [], []
        for child in children:
            child_address = ("" if address == "." else address.rstrip("/") + "/") + printable_name(child.name)
            if refusal := _refusal(child, root, names):
                entries.append(Entry("skipped", child.path, child_address, root, reason=refusal, detail=child.problem))
            elif not child.is_folder:
                entries.append(file_entry(child, child_address, root, is_page))
            elif not child.is_link or not (under_link or _contains(child.path, path)):
                folders.append((child.path, child_address, is_page, under_link or child.is_link))
        if is_page:
            yield Entry("folder", path, address, root, in_folder_page=in_folder_page)
        yield from entries
        pending += reversed(folders)


def file_entry(file: Listed, address: str, root: str, in_folder_page: bool = False) -> Entry:
    if ARCHIVE_NAME.search(file.name):
        return Entry("archive", file.path, address, root, file.size, file.stamp)
    return Entry("file", file.path, address, root, file.size, file.stamp, in_folder_page)


def can_matter(child: Listed) -> bool:
    if child.is_folder:
        return not _SYSTEM_FOLDER.fullmatch(child.name) and not _is_workspace(child.path)
    return not _NEVER_READ.search(child.name) and not _is_table_without_images(child)


def leads_outside(path: str, root: str) -> bool:
    return not storage.is_remote(path) and not _contains(root, path)


def _contains(folder: str, path: str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_workspace(folder: str) -> bool:
    return not storage.is_remote(folder) and os.access(f"{folder}/{WORKSPACE_MANIFEST}", os.F_OK)


def _refusal(child: Listed, root: str, siblings: set[str]) -> str:
    if child.problem:
        return "unreadable file"
    if child.is_link and leads_outside(child.path, root):
        return "link leads outside the source"
    if child.is_folder and _holds_masks(child, siblings):
        return "annotation masks"
    return ""


def _holds_masks(folder: Listed, siblings: set[str]) -> bool:
    """VOC and COCO keep their segmentation masks as PNG files, which are labels and not pictures."""
    if "JPEGImages" in siblings and _VOC_MASKS.fullmatch(folder.name):
        return True
    if not re.match(r"(panoptic_|stuff_.*pixelmaps)", folder.name):
        return False
    return any(_COCO_ANNOTATIONS.fullmatch(name) for name in siblings)


def _is_shard_index(child: Listed, siblings: set[str]) -> bool:
    """img2dataset writes a Parquet table of metadata beside each tar."""
    return child.name.endswith(".parquet") and child.name.removesuffix("parquet") + "tar" in siblings


def _is_table_without_images(file: Listed) -> bool:
    """True of a label file or an export. A remote or damaged table is left for the scan to judge."""
    if not file.name.endswith(".parquet") or storage.is_remote(file.path) or file.problem:
        return False
    from tagweave.sources.archives.parquet import image_column, open_table

    try:
        with storage.open_file(file.path) as opened:
            return image_column(open_table(opened)) is None
    except (OSError, ItemError):
        return False
