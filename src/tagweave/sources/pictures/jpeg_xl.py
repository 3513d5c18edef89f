"""JPEG XL, through libjxl. Its binding decodes a file whole to tell its size, so the header is read here."""

from PIL import Image

from tagweave.errors import ItemError
from tagweave.sources.pictures import colours, heif_items, raster
from tagweave.sources.pictures.formats import check_size

_ASPECTS = None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)


def displayed_size(data: bytes) -> tuple[int, int]:
    """From the SizeHeader and ImageMetadata of ISO/IEC 18181-1, whose bits come lowest first."""
    start = code_spans(data)[0][0]
    header = int.from_bytes(data[start + 2 : start + 16], "little")

    def bits(count: int) -> int:
        nonlocal header
        header, value = divmod(header, 1 << count)
        return value

    def side(is_small: int) -> int:
        return 8 * (bits(5) + 1) if is_small else bits((9, 13, 18, 30)[bits(2)]) + 1

    height = side(is_small := bits(1))
    width = height * aspect[0] // aspect[1] if (aspect := _ASPECTS[bits(3)]) else side(is_small)
    check_size(width, height, "JPEG_XL")
    is_turned = not bits(1) and bits(1) and bits(3) >= 4
    return (height, width) if is_turned else (width, height)


def decode(data: bytes, at_least: int) -> Image.Image:
    from pillow_jxl import Decoder

    displayed_size(data)
    is_jpeg, info, content, profile, _ = Decoder(num_threads=0)(data)
    if is_jpeg:  # It was packed without loss.
        return raster.decode(bytes(content), "JPEG", at_least)
    image = Image.frombytes(info.mode.replace("F;16", "F"), (info.width, info.height), content)
    image.info["icc_profile"] = profile and bytes(profile)
    return colours.to_rgb(image, at_least)


def code_spans(data: bytes) -> list[tuple[int, int]]:
    """Where the coded picture lies, apart from its metadata."""
    if data.startswith(b"\xff\x0a"):
        return [(0, len(data))]
    boxes = heif_items.boxes(data, 0, len(data))
    if spans := [(start + 4 * (name == b"jxlp"), end) for name, start, end in boxes if name in (b"jxlc", b"jxlp")]:
        return spans
    raise ItemError("damaged image", "the JPEG XL file holds no picture")
