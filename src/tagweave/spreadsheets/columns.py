"""What a column is for, by the names that people give it."""

import re
from collections.abc import Sequence

from tagweave.spreadsheets import Subject

_PICTURE = r"(?:image|img|photo|picture|pic)"
# Best first: a table with `id` and `file_name` names its images by the second.
_SUBJECTS: list[tuple[Subject, re.Pattern[str]]] = [
    ("image", re.compile(rf"{_PICTURE}s?|{_PICTURE}(?:file)?(?:name|path|url|uri|address|src|link)?s?")),
    ("image", re.compile(r"(?:source)?files?|f(?:ile)?(?:name|path)s?|(?:full|relative)?paths?|address|src")),
    ("image", re.compile(rf"{_PICTURE}?(?:sha256|hash)|(?:{_PICTURE}|file)id")),
    ("page", re.compile(r"(?:web)?page(?:url|uri|address)?s?")),
    ("image", re.compile(r"ur[li]s?")),
    ("host", re.compile(r"(?:host|domain)(?:name)?s?|(?:web)?sites?")),
    ("image", re.compile(r"key|id|name")),
]
_LABELS = re.compile(
    r"(?:label|tag|keyword|genre|choice)(?:s|names?)?|(?:class|category)(?:names?)?|classes|categories"
)
_VALUE = re.compile(r"values?|verdicts?|answers?|present|yesno")
_REMARKS = re.compile(r"|id|key|index|idx|no|nr|row|unnamed\d*|notes?|comments?|remarks?|sha256|width|height")

_SUFFIXES = "jpg|jpeg|jpe|jfif|png|apng|gif|webp|avif|heic|heif|hif|tif|tiff|bmp|ico|svg|jp2|psd|ppm|mpo|jxl|dng"
IMAGE_SUFFIXES = _SUFFIXES.split("|")
_RAW_SUFFIXES = "arw|cr2|cr3|nef|nrw|orf|pef|raf|rw2|srw"
_IMAGE_NAME = re.compile(rf"\.(?:{_SUFFIXES}|{_RAW_SUFFIXES})\s*$", re.IGNORECASE)


def plain(header: str) -> str:
    """`File Name`, `file_name` and `filename (required)` are one name."""
    return re.sub(r"\([^()]*\)|[\W_]", "", header[:200].casefold())


def subject_column(header: Sequence[str]) -> tuple[Subject, int] | None:
    names = [plain(name) for name in header]
    if {"url", "key", "status"} <= set(names):  # img2dataset's `sha256` is that of the download, before resizing.
        return "image", names.index("url")
    for subject, pattern in _SUBJECTS:
        for index, name in enumerate(names):
            if pattern.fullmatch(name):
                return subject, index
    return None


def holds_labels(header: str) -> bool:
    return _LABELS.fullmatch(plain(header).rstrip("0123456789")) is not None


def holds_values(header: str) -> bool:
    return _VALUE.fullmatch(plain(header)) is not None


def holds_remarks(header: str) -> bool:
    # A label may be a symbol, which `plain` would reduce to nothing.
    return header in ("", "#") or bool(plain(header) and _REMARKS.fullmatch(plain(header)))


def looks_like_image(cell: str) -> bool:
    return _IMAGE_NAME.search(cell.rstrip()[-8:]) is not None
