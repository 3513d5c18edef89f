"""Walks a source folder without leaving it, and decides by name what in it can matter."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tagweave import logins
from tagweave.files import PARTIAL_PREFIX, cache_folder
from tagweave.sources import storage
from tagweave.sources.folders.own_outputs import OwnOutputs, is_output
from tagweave.sources.pieces import PASSED_OVER, SourceEntry
from tagweave.sources.printable import printable_name
from tagweave.sources.storage import FileInfo
from tagweave.sources.suffixes import ARCHIVE_NAME, PAGE_NAME

WORKSPACE_MANIFEST = "tagweave-workspace.json"
IGNORE_FILE = ".tagweave-ignore"  # Its folder is passed over, unless that is the source itself.
OUTSIDE = "link leads outside the source"

# Labels, outputs and sidecars come and go beside the photos. They must not make a source look changed.
_NEVER_READ = re.compile(
    rf"\A(\._|~\$|\.~lock|{re.escape(PARTIAL_PREFIX)}|\.DS_Store\Z|desktop\.ini\Z|\.tagweave-ignore\Z)"
    r"|\A[^?@]*\.(csv|tsv|xlsx|jsonl?|ndjson|xmp|xml|txt|md|log|js|py|ya?ml|toml|safetensors|cdxj?|idx|db|aae|caption)\Z",
    re.IGNORECASE,
)
_SYSTEM_FOLDER = re.compile(
    r"\.(git|hg|svn|venv|cache|AppleDouble|Spotlight-V100|fseventsd|ipynb_checkpoints|TemporaryItems)"
    rf"|__MACOSX|hts-cache|System Volume Information|lost\+found|{re.escape(PARTIAL_PREFIX)}.*",
    re.IGNORECASE,
)
# Those of desktops, phones, NAS boxes, cameras and photo managers. A plain `trash` may be a class of pictures.
_SET_ASIDE = {
    "trash": re.compile(
        r"\.(d|global)?trash(es|-\d+|ed-\d+-.*|bin)?|[$#@.]recycle(\.bin|bin)?|RECYCLER|\.pending-\d+-.*"
        r"|Network Trash Folder|\.dropbox\.cache",
        re.IGNORECASE,
    ),
    "old versions": re.compile(r"[#.]snapshots?|@Recently-Snapshot|\.(stversions|picasaoriginals|zfs)", re.IGNORECASE),
    "thumbnails": re.compile(
        r"\.(thumbnails?|thumbs|@__thumb|wdmc|dthumb|sh_thumbnails|AppleThumb)|@eaDir|@__thumb|THMBNL|.*\.(lrdata|thm|lrv|lrf)",
        re.IGNORECASE,
    ),
}
_LIBRARY_CACHES = "resources", "private", "Thumbnails", "Previews"  # Inside Apple's `.photoslibrary`.
_VOC_MASKS = re.compile(r"Segmentation(Class|Object)\w*")
_COCO_ANNOTATIONS = re.compile(r"(instances|panoptic|stuff)_.*\.json")


@dataclass
class _Folder:
    path: str
    address: str
    parent: "_Folder | None" = None
    under_link: bool = False
    files: list[tuple[FileInfo, str, str]] = field(default_factory=list)  # With the address, and any reason to skip it.
    failure: str = ""
    holds_pages: bool = False
    has_subfolders: bool = False  # Of those with something to read below them.

    @cached_property
    def is_page(self) -> bool:
        has_loose_files = any(file.is_folder or not ARCHIVE_NAME.search(file.name) for file, _, _ in self.files)
        return not self.holds_pages and (self.has_subfolders or has_loose_files)


def walk(root: str, address: str) -> Iterator[SourceEntry]:
    """Everything under the folder `root`, in a fixed order."""
    folders = list(_listed(root, address))
    # A folder with nothing to read below it, such as one of exports, must not change the one above.
    for folder in reversed(folders):
        if folder.parent and (folder.files or folder.has_subfolders or folder.failure):
            folder.parent.has_subfolders = True
    for folder in folders:
        if folder.failure:
            yield SourceEntry(
                "skipped", folder.path, folder.address, root, reason=storage.UNREADABLE, detail=folder.failure
            )
        if folder.is_page:
            in_folder_page = bool(folder.parent and folder.parent.is_page)
            yield SourceEntry("folder", folder.path, folder.address, root, in_folder_page=in_folder_page)
        for file, file_address, refusal in folder.files:
            if refusal:
                yield SourceEntry(
                    "skipped", file.path, file_address, root, reason=refusal, detail=file.problem or _set_aside(file)
                )
            else:
                yield file_entry(file, file_address, root, folder.is_page)


def _listed(root: str, address: str) -> Iterator[_Folder]:
    """Each folder before those under it."""
    outputs, cache = OwnOutputs(root), cache_folder().absolute().as_posix()
    pending = [_Folder(root, address)]
    while pending:
        folder = pending.pop()
        try:
            children = storage.list_folder(folder.path)
        except OSError as error:
            children, folder.failure = [], error.strerror or str(error)
        names = {child.name for child in children}
        if WORKSPACE_MANIFEST in names or folder.path == cache:
            continue
        prefix, below = "" if folder.address == "." else folder.address.rstrip("/") + "/", []
        for child in children:
            name = child.name
            if not _name_can_matter(child) or _is_shard_index(name, names):
                continue
            child_address, refusal = prefix + printable_name(name), _refusal(child, root, names)
            if refusal or not (child.is_folder or child in outputs):
                folder.files.append((child, child_address, refusal))
                folder.holds_pages = folder.holds_pages or PAGE_NAME.search(name) is not None
            elif child.is_folder and not (child.is_link and (folder.under_link or _contains(child.path, folder.path))):
                below.append(_Folder(child.path, child_address, folder, folder.under_link or child.is_link))
        yield folder
        pending += reversed(below)
    outputs.save()


def file_entry(file: FileInfo, address: str, root: str, in_folder_page: bool = False) -> SourceEntry:
    if ARCHIVE_NAME.search(file.name):
        return SourceEntry("archive", file.path, address, root, file.size, file.stamp)
    return SourceEntry("file", file.path, address, root, file.size, file.stamp, in_folder_page)


def can_matter(child: FileInfo) -> bool:
    return _name_can_matter(child) and not _set_aside(child) and not is_output(child)


def _name_can_matter(child: FileInfo) -> bool:
    if child.is_folder:
        return not _SYSTEM_FOLDER.fullmatch(child.name) and not _is_marked(child.path)
    return not _NEVER_READ.match(child.name)


def leads_outside(path: str, root: str) -> bool:
    return not logins.is_url(path) and not _contains(root, path)


def _contains(folder: str, path: str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_marked(folder: str) -> bool:
    marks = (f"{folder}/{name}" for name in (WORKSPACE_MANIFEST, IGNORE_FILE))
    return not logins.is_url(folder) and any(os.access(mark, os.F_OK) for mark in marks)


def _refusal(child: FileInfo, root: str, siblings: set[str]) -> str:
    if _set_aside(child):
        return PASSED_OVER
    if child.problem:
        return storage.UNREADABLE
    if child.is_link and leads_outside(child.path, root):
        return OUTSIDE
    if child.is_folder and _holds_masks(child, siblings):
        return "annotation masks"
    return ""


def _set_aside(child: FileInfo) -> str:
    """What it is, if it only looks like a part of the collection."""
    if child.name in _LIBRARY_CACHES and child.path.rpartition("/")[0].endswith(".photoslibrary"):
        return "thumbnails"
    return next((what for what, name in _SET_ASIDE.items() if name.fullmatch(child.name)), "")


def _holds_masks(folder: FileInfo, siblings: set[str]) -> bool:
    """VOC and COCO keep their segmentation masks as PNG files, which are labels and not pictures."""
    if "JPEGImages" in siblings and _VOC_MASKS.fullmatch(folder.name):
        return True
    if not re.match(r"(panoptic_|stuff_.*pixelmaps)", folder.name):
        return False
    return any(_COCO_ANNOTATIONS.fullmatch(name) for name in siblings)


def _is_shard_index(name: str, siblings: set[str]) -> bool:
    """img2dataset writes a Parquet table of metadata beside each tar."""
    return name.endswith(".parquet") and name.removesuffix("parquet") + "tar" in siblings
