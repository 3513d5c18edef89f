import base64
import io
import os
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from tagweave.errors import ItemError
from tagweave.sources.pictures import content_id, decode, is_picture, probe

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
UPRIGHT = Image.fromarray(np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)).resize((96, 64), Image.Resampling.NEAREST)
NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8))
# How a camera stores the upright picture for each flag, from the EXIF standard's table.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
pillow_heif.register_heif_opener()


def saved(image, format="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def quarters(image):
    return np.asarray(image.resize((2, 2), Image.Resampling.NEAREST)).reshape(4, 3).astype(int)


def shows(data, *colours):
    image = decode(data, 32)
    return image.mode == "RGB" and np.abs(quarters(image) - colours).max() <= 8


def svg(content="", attributes='width="40" height="40"', prologue=""):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"{prologue}<svg {namespaces} {attributes}>{content}</svg>".encode()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def raw_png(width, height, depth, colour_type, rows, *chunks):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation(format):
    for flag, stored in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = flag
        data = saved(Image.fromarray(stored(np.asarray(UPRIGHT))), format, exif=exif.tobytes())
        assert probe(data) == (96, 64), flag
        assert shows(data, RED, GREEN, BLUE, WHITE), flag


@pytest.mark.parametrize("format", ["GIF", "BMP", "ICO", "JPEG2000", "PPM"])
def test_other_formats(format):
    data = saved(UPRIGHT, format, **({"sizes": [(24, 16), (96, 64)]} if format == "ICO" else {}))
    assert is_picture(data)
    assert probe(data) == (96, 64)
    assert shows(data, RED, GREEN, BLUE, WHITE)


@pytest.mark.parametrize(
    "data",
    [b"", b"BMW cars are listed here", b"P1 is a name", b"<!doctype html><svg></svg>", b"%!PS-Adobe-3.0 EPSF-3.0"],
)
def test_what_is_no_picture(data):
    assert not is_picture(data)
    with pytest.raises(ItemError, match="unsupported"):
        decode(data, 32)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF", "AVIF"])
def test_transparency_shows_white(format):
    image = Image.new("RGBA", (64, 64))
    image.paste((*RED, 255), (0, 0, 64, 32))
    assert shows(saved(image, format), RED, RED, WHITE, WHITE)


def test_a_white_logo_gets_a_dark_background():
    image = Image.new("LA", (64, 64))
    image.paste((255, 255), (0, 0, 64, 32))
    assert shows(saved(image), WHITE, WHITE, (64, 64, 64), (64, 64, 64))


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key", "other"),
    [
        (4, 0, b"\x53", b"\0\5", (51, 51, 51)),
        (16, 0, b"\x12\x34\x80\0", b"\x12\x34", (128, 128, 128)),
        (16, 2, b"\x12\x34" * 3 + b"\xff\xff\0\0\0\0", b"\x12\x34" * 3, RED),
    ],
)
def test_a_transparent_colour_at_any_depth(depth, colour_type, row, key, other):
    assert shows(raw_png(2, 1, depth, colour_type, b"\0" + row, chunk(b"tRNS", key)), WHITE, other, WHITE, other)


@pytest.mark.parametrize(
    ("values", "dtype", "format"),
    [
        ([0, 16448, 32896, 65535], np.uint16, "PNG"),
        ([0, 1024, 2048, 4095], np.uint16, "TIFF"),
        ([np.nan, 0.25, 0.5, 1], np.float32, "TIFF"),
    ],
)
def test_deep_grey(values, dtype, format):
    data = saved(Image.fromarray(np.array(values, dtype).reshape(2, 2)), format)
    assert shows(data, *[(level,) * 3 for level in (0, 64, 128, 255)])


@pytest.mark.parametrize(("gamma", "level"), [(100_000, 186), (45_455, 128)])
def test_png_gamma(gamma, level):
    assert shows(raw_png(1, 1, 8, 0, b"\0\x80", chunk(b"gAMA", gamma.to_bytes(4))), (level,) * 3)


def test_cmyk():
    assert shows(saved(UPRIGHT.convert("CMYK"), "JPEG"), RED, GREEN, BLUE, WHITE)


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    assert shows(saved(UPRIGHT, icc_profile=swapped), BLUE, GREEN, RED, WHITE)
    assert shows(saved(UPRIGHT, icc_profile=b"nonsense"), RED, GREEN, BLUE, WHITE)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_shows_its_first_frame_that_is_not_blank(format):
    frames = [UPRIGHT, UPRIGHT.rotate(180)]
    data = saved(Image.new("RGB", UPRIGHT.size), format, save_all=True, append_images=frames, lossless=True)
    assert shows(data, RED, GREEN, BLUE, WHITE)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_large_image_is_shrunk_but_not_below_the_size_asked_for(format):
    assert 100 <= decode(saved(UPRIGHT.resize((1500, 1000)), format), 100).height <= 200


def test_a_jpeg_cut_short_is_kept_only_if_nearly_all_of_it_shows():
    plain, progressive = saved(NOISE, "JPEG"), saved(NOISE, "JPEG", progressive=True)
    assert decode(plain[:-300], 256).size == decode(progressive[: len(progressive) // 2], 256).size == (256, 256)
    for cut in (plain[: len(plain) // 2], plain[:300], saved(NOISE)[:50_000]):
        with pytest.raises(ItemError, match="damaged"):
            decode(cut, 256)


@pytest.mark.parametrize("read", [probe, lambda data: decode(data, 32)])
def test_the_pixel_limit(read):
    with pytest.raises(ItemError, match="too large: 20000 x 20000"):
        read(raw_png(20_000, 20_000, 8, 0, b""))


@pytest.mark.parametrize(("format", "at", "filler"), [("JPEG", 2, b"\xff\xe5\0\2"), ("PNG", 33, chunk(b"abCd", b""))])
def test_the_limit_on_segments(format, at, filler):
    data = saved(UPRIGHT, format)
    with pytest.raises(ItemError, match="more than 1,000,000"):
        probe(data[:at] + filler * 1_000_000 + data[at:])


def test_the_pixel_limit_holds_inside_an_svg():
    embedded = base64.b64encode(raw_png(10_000, 10_000, 8, 0, b"")).decode()
    with pytest.raises(ItemError, match="too large"):
        decode(svg(f'<image href="data:image/png;base64,{embedded}"/>' * 2), 32)


@pytest.mark.parametrize(
    ("attributes", "size"),
    [
        ('width="1in" height="36pt"', (96, 48)),
        ('width="100%" viewBox="0,0,80 40"', (80, 40)),
        ('height="100" viewBox="-1 -1 2e1 10"', (200, 100)),
        ("", (300, 150)),
    ],
)
def test_svg_size(attributes, size):
    data = svg('<rect x="-9" y="-9" width="999" height="999" fill="red"/>', attributes)
    assert probe(data) == size
    assert shows(data, RED)


def test_svg_loads_nothing_outside_itself(tmp_path):
    def image(reference, attribute="href"):
        return f'<image {attribute}="{reference}" width="40" height="40"/>'

    def inline(data, kind):
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

    red = tmp_path / "red.png"
    red.write_bytes(saved(Image.new("RGB", (4, 4), RED)))
    assert shows(svg(image(inline(red.read_bytes(), "png"))), RED)
    filtered = f'<filter id="f"><feImage href="{red}"/></filter><rect width="40" height="40" filter="url(#f)"/>'
    for content in (image(red), image(red, "xlink:href"), filtered, image(inline(svg(image(red)), "svg+xml"))):
        assert shows(svg(content), WHITE), content
    (tmp_path / "part.xml").write_text('<rect width="40" height="40"/>')
    with pytest.raises(ItemError):
        decode(svg("&e;", prologue=f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{tmp_path}/part.xml">]>'), 32)


def test_content_id_survives_metadata_edits_but_not_other_pixels(tmp_path):
    if not shutil.which("exiftool"):
        assert not os.environ.get("CI"), "CI must install exiftool"
        pytest.skip("needs exiftool")
    formats = {"jpg": "JPEG", "png": "PNG", "gif": "GIF", "webp": "WEBP", "tif": "TIFF", "avif": "AVIF", "heic": "HEIF"}
    before = {tmp_path / f"a.{suffix}": saved(UPRIGHT, format) for suffix, format in formats.items()}
    for path, data in before.items():
        path.write_bytes(data)
    subprocess.run(
        ["exiftool", "-q", "-overwrite_original", "-Orientation#=6", "-XMP:Subject=dog", *before], check=True
    )
    for path, data in before.items():
        assert path.read_bytes() != data
        assert content_id(path.read_bytes()) == content_id(data), path
        assert content_id(saved(UPRIGHT.rotate(180), formats[path.suffix[1:]])) != content_id(data)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(["JPEG", "PNG"]), st.integers(1, 300), st.integers(1, 300), st.binary(max_size=30))
def test_probe_agrees_with_the_decoder_whatever_the_metadata(format, width, height, junk):
    data = saved(Image.new("L", (width, height)), format, exif=b"Exif\0\0" + junk)
    assert probe(data) == decode(data, 300).size
