"""Which image formats are read, how they are recognised, and how large they may be."""

import re

from tagweave.errors import ItemError
from tagweave.sources.suffixes import RAW_SUFFIXES

EXTENT = "extent"  # In a decoded image's `info`: the box that the picture fills.
HEAD_BYTES = 4096
MAX_PIXELS = 128_000_000
MAX_JPEG_PIXELS = 256_000_000  # JPEG is decoded at an eighth of its size, and phones take 200 million pixels.
MAX_SIDE = 100_000

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"\0\0..ftyp(?:avi[fs]|m[is]f1(?:....){1,12}?avi[fs])",
    "HEIF": rb"\0\0..ftyp(?:he[iv][cxms]|m[is]f1)",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "ICO": rb"\0\0\x01\0[^\0]\0...[\0\xff][\0\x01]\0.\0",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "PSD": rb"8BPS\0\x01",
    "PPM": rb"P[1-6]\s++(?:#[^\n]*+\s++)*+\d++\s++\d++\s",
    "SVG": (
        rb"(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->)*+"
        rb"(?:<!DOCTYPE\s+svg[\s>\[]|<(?:\w+:)?svg[\s>/])"
    ),
    "JPEG_XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    "RAW": rb"\0\0..ftypcrx |FUJIFILMCCD-RAW|IIR[OS]\x08\0|MMOR|IIU\0\x18\0|II\x1a\0\0\0HEAPCCDR|\0MRM|FOVb",
}
# Each format's media type, and the suffixes of its files, the usual one first.
_NAMES = {
    "JPEG": ("image/jpeg", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": ("image/png", ".png", ".apng"),
    "GIF": ("image/gif", ".gif"),
    "WEBP": ("image/webp", ".webp"),
    "AVIF": ("image/avif", ".avif"),
    "HEIF": ("image/heic", ".heic", ".heif", ".hif"),
    "TIFF": ("image/tiff", ".tif", ".tiff", *(f".{suffix}" for suffix in RAW_SUFFIXES)),
    "BMP": ("image/bmp", ".bmp"),
    "ICO": ("image/vnd.microsoft.icon", ".ico"),
    "JPEG2000": ("image/jp2", ".jp2", ".j2k"),
    "PSD": ("image/vnd.adobe.photoshop", ".psd"),
    "PPM": ("image/x-portable-anymap", ".ppm", ".pgm", ".pbm", ".pnm"),
    "SVG": ("image/svg+xml", ".svg"),
    "JPEG_XL": ("image/jxl", ".jxl"),
    "RAW": ("image/x-dcraw", ".raw", *(f".{suffix}" for suffix in RAW_SUFFIXES)),
}
_SIGNATURE = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in _SIGNATURES.items()), re.DOTALL)


def format_of(data: bytes) -> str | None:
    match = _SIGNATURE.match(data, 0, HEAD_BYTES)
    return match.lastgroup if match else None


def require_format(data: bytes) -> str:
    kind = format_of(data)
    if kind is None:
        raise ItemError("unsupported image format", "not a known kind of image")
    return kind


def media_type(data: bytes) -> str:
    return _NAMES[require_format(data)][0]


def suffixes(data: bytes) -> tuple[str, ...]:
    return _NAMES[require_format(data)][1:]


def check_size(width: int, height: int, kind: str) -> None:
    if width < 1 or height < 1:
        raise ItemError("damaged image", f"its size is {width} x {height}")
    limit = MAX_JPEG_PIXELS if kind == "JPEG" else MAX_PIXELS
    if width * height > limit or max(width, height) > MAX_SIDE:
        raise ItemError("image too large", f"{width} x {height}; the limits are {limit:,} pixels, {MAX_SIDE:,} a side")
