"""Image headers, content hashes, SVG preparation and decoding. Bad input must end in an ItemError."""

import io

import pillow_heif
import pillow_jxl  # noqa: F401  # It registers its encoder.
from PIL import Image

from tagweave.errors import ItemError
from tagweave.sources.metadata.words import caption_of, embedded_words
from tagweave.sources.pictures import content_id, decode, is_picture, probe

WORDS = [
    b"Exif\0\0",
    b"eXIf",
    b"tRNS",
    b"IDAT",
    b"iloc",
    b"iinf",
    b"\xff\xda",
    b"\xff\xd9",
    b"href",
    b"1e308",
    b"viewBox",
]
_MOST_DECODED_PIXELS = 100_000  # Larger images only slow the search down.


def seeds():
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "a heron"
    image, found = Image.radial_gradient("L").resize((12, 8)), []
    plain = [("RGB", kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "PPM", "JPEG2000")]
    for mode, kind in [*plain, ("CMYK", "JPEG"), ("I;16", "PNG"), ("LA", "PNG"), ("F", "TIFF")]:
        image.convert(mode).save(stream := io.BytesIO(), kind, exif=exif.tobytes())
        found.append(stream.getvalue())
    Image.new("L", image.size).save(stream := io.BytesIO(), "GIF", save_all=True, append_images=[image], comment="a")
    svg = (
        b'<svg xmlns="http://www.w3.org/2000/svg" width="2cm" viewBox="0 0 4 3"><use href="#a"/><rect id="a" width="2" '
    )
    for container in False, True:
        image.convert("RGB").save(jxl := io.BytesIO(), "JXL", use_container=container)
        found.append(jxl.getvalue())
    image.save(dng := io.BytesIO(), "TIFF", tiffinfo={50706: b"\1\4\0\0"})
    found += [dng.getvalue() + found[0], b"\0\0\0\x18ftypcrx " + found[0]]
    return [*found, stream.getvalue(), svg + b'height="1"/></svg>']


def check(data):
    is_picture(data)
    try:
        width, height = probe(data)
        assert min(width, height) >= 1
        str(caption_of(embedded_words(data))).encode()
        assert len(content_id(data)) == 64
        if width * height <= _MOST_DECODED_PIXELS:
            image = decode(data, 16)
            assert image.mode == "RGB"
            assert min(image.size) >= 1
    except ItemError:
        pass
