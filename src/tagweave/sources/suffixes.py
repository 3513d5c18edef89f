"""What the end of a name suggests, for when the bytes are not at hand."""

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
)
RAW_SUFFIXES = (
    "3fr", "ari", "arw", "bay", "cap", "cr2", "cr3", "crw", "dcr", "dng", "eip", "erf", "fff", "gpr", "iiq", "k25",
    "kdc", "mef", "mos", "mrw", "nef", "nrw", "orf", "ori", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf", "srw",
    "x3f",
)  # fmt: skip
PICTURE_NAME = re.compile(rf"\.(?:{'|'.join(PICTURE_SUFFIXES)})(?:\Z|[?@&#\0- ])", re.IGNORECASE)
ARCHIVE_NAME = re.compile(r"\.((w?arc|tar)(\.gz|\.zstd?)?(\.open)?|wacz|tgz|parquet)\Z", re.IGNORECASE)
PAGE_NAME = re.compile(r"\.[sx]?html?\Z", re.IGNORECASE)
TABLE_NAME = re.compile(r"\.(csv|tsv|txt|xlsx|jsonl?|ndjson|parquet|pq)\Z", re.IGNORECASE)
