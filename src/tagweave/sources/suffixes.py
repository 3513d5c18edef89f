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
PICTURE_NAME = re.compile(rf"\.(?:{'|'.join(PICTURE_SUFFIXES)})(?:\Z|[?@&#\0- ])", re.IGNORECASE)
ARCHIVE_NAME = re.compile(r"\.((w?arc|tar)(\.gz|\.zstd?)?(\.open)?|wacz|tgz|parquet)\Z", re.IGNORECASE)
PAGE_NAME = re.compile(r"\.[sx]?html?\Z", re.IGNORECASE)
