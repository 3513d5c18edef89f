"""What the end of a name or a content type suggests, for when the bytes are not at hand."""

import re

PICTURE_SUFFIXES = (
    "jpg",
    "jpeg",
    "jfif",
    "png",
    "gif",
    "webp",
    "avif",
    "heic",
    "heif",
    "svg",
    "svgz",
    "bmp",
    "tif",
    "tiff",
    "jxl",
)
RAW_SUFFIXES = (
    "3fr", "ari", "arw", "bay", "cap", "cr2", "cr3", "crw", "dcr", "dng", "eip", "erf", "fff", "gpr", "iiq", "k25",
    "kdc", "mef", "mos", "mrw", "nef", "nrw", "orf", "ori", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf", "srw",
    "x3f",
)  # fmt: skip
PICTURE_NAME = re.compile(rf"\.(?:{'|'.join(PICTURE_SUFFIXES)})(?:\Z|[?@&#\0- ])", re.IGNORECASE)
ARCHIVE_NAME = re.compile(r"\.((w?arc|tar)(\.gz|\.zstd?)?(\.open)?|wacz|tgz|parquet|zip|zim)\Z", re.IGNORECASE)
HTML_TYPES = b"text/html", b"application/xhtml"
PAGE_NAME = re.compile(r"\.[sx]?html?\Z", re.IGNORECASE)
TABLE_NAME = re.compile(r"\.(csv|tsv|txt|xlsx|jsonl?|ndjson|parquet|pq)\Z", re.IGNORECASE)
VIDEO_SUFFIXES = "mp4", "m4v", "mov", "3gp", "webm", "mkv", "avi"
VIDEO_NAME = re.compile(rf"\.(?:{'|'.join(VIDEO_SUFFIXES)})\Z", re.IGNORECASE)
RAW_NAME = re.compile(rf"\.(?:{'|'.join(RAW_SUFFIXES)})\Z", re.IGNORECASE)
STILL_NAME = re.compile(rf"\.(?:{'|'.join((*PICTURE_SUFFIXES, *RAW_SUFFIXES))})\Z", re.IGNORECASE)
WEB_ARCHIVE_IN_A_ZIP = re.compile(r"(?:\A|/)(?!\._)[^/]*\.(w?arc(\.gz|\.zstd?)?|wacz)\Z", re.IGNORECASE)
