import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import picture, tool, write
from PIL import Image

from tagweave.errors import ItemError
from tagweave.labels.files import read_labels
from tagweave.sources.pictures import content_id, decode, probe

SCENE = Image.open(io.BytesIO(picture(1, (640, 480))))
PREVIEW = picture(2, (640, 480))


def difference(image, expected):
    return np.abs(np.asarray(image.resize((32, 24)), float) - np.asarray(expected.resize((32, 24)))).mean()


def dng(path, preview=None, orientation=1):
    """A grey thumbnail first, then SCENE as a sensor's mosaic, and perhaps a preview."""
    linear, mosaic = (np.asarray(SCENE) / 255) ** 2.2 * 65535, np.zeros((480, 640), np.uint16)
    for row, column, colour in (0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 2):
        mosaic[row::2, column::2] = linear[row::2, column::2, colour]
    to_srgb = [
        part for value in (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570) for part in (value, 10000)
    ]
    first = [(50706, 1, 4, (1, 4, 0, 0)), (271, 2, 0, "Test"), (272, 2, 0, "One"), (274, 3, 1, orientation)]
    first += [(50721, 10, 9, to_srgb), (50728, 5, 3, (1, 1) * 3)]
    Path(path).parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path) as file:
        file.write(np.full((120, 160, 3), 128, np.uint8), subfiletype=1, subifds=1 + bool(preview), extratags=first)
        file.write(
            mosaic, photometric="cfa", subfiletype=0, extratags=[(33421, 3, 2, (2, 2)), (33422, 1, 4, (0, 1, 1, 2))]
        )
        if preview:
            file.write(np.zeros((480, 640, 3), np.uint8), photometric="ycbcr", subsampling=(1, 1), subfiletype=1)
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in file.pages[0].pages[1:]:  # tifffile has no JPEG encoder of its own.
            page.tags["Compression"].overwrite(7)
            page.tags["StripByteCounts"].overwrite(len(preview))
            file.filehandle.seek(page.dataoffsets[0])
            file.filehandle.write(preview)
    return Path(path).read_bytes()


def test_a_raw_file_shows_its_preview_the_right_way_up(tmp_path):
    assert difference(decode(dng(tmp_path / "a.dng", PREVIEW), 200), Image.open(io.BytesIO(PREVIEW))) < 3
    turned = dng(tmp_path / "b.dng", PREVIEW, orientation=6)
    assert probe(turned) == (480, 640)
    assert difference(decode(turned, 200).rotate(90, expand=True), Image.open(io.BytesIO(PREVIEW))) < 3


def test_one_with_only_a_thumbnail_is_developed(tmp_path):
    data = dng(tmp_path / "a.dng")
    assert probe(data) == (640, 480)
    assert difference(decode(data, 200), SCENE) < 20 < difference(Image.new("RGB", (9, 9), "grey"), SCENE)


def test_the_preview_of_a_camera_that_libraw_does_not_know_is_found():
    data = b"\0\0\0\x18ftypcrx " + bytes(99) + picture(3, (160, 120)) + PREVIEW + bytes(99)
    assert probe(data) == (640, 480)
    assert difference(decode(data, 200), Image.open(io.BytesIO(PREVIEW))) < 3
    with pytest.raises(ItemError, match="no preview"):
        probe(data[:111])


@pytest.mark.parametrize("sign", [{"extratags": [(271, 2, 0, "NIKON CORPORATION")]}, {"subfiletype": 1}])
def test_libraw_may_not_take_the_thumbnail_for_the_sensor(sign, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.nef") as file:
        file.write(np.zeros((120, 160, 3), np.uint8), subifds=1, **sign)
        file.write(np.zeros((1, 1), np.uint8))
    assert probe((tmp_path / "a.nef").read_bytes() + PREVIEW) == (640, 480)


def test_a_raw_file_and_its_jpeg_are_one_picture_and_its_keywords_count(added):
    whole = dng("photos/a.DNG", PREVIEW)
    tool("exiftool", "-m", "-overwrite_original", "-XMP:Subject=heron", "photos/a.DNG")
    assert content_id(Path("photos/a.DNG").read_bytes()) == content_id(whole)
    for name, data in {"a.jpg": picture(7), "b.jpg": picture(8), "cut.dng": whole[:3000]}.items():
        write(f"photos/{name}", data)
    project = added("photos")
    assert [item["address"] for item in project.skipped()] == ["photos/cut.dng"]
    assert read_labels("photos/a.DNG").labels == ["heron"]
    project.label("photos")
    assert project.table(unique=True)["image"].to_list() == ["photos/a.DNG", "photos/b.jpg"]
    assert project.table()["tags"].to_list()[:2] == [["heron"]] * 2


@pytest.mark.parametrize("size", [(64, 48), (301, 77), (640, 360), (9000, 40)])
@pytest.mark.parametrize(
    "options", [["a.png"], ["a.png", "--container=1"], ["a.jpg"], ["turned.jpg"], ["turned.jpg", "-j", "0"]]
)
def test_jpeg_xl_shows_what_went_in(size, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original, exif = Image.open(io.BytesIO(picture(1, size))), Image.Exif()
    exif[274] = 6 if "turned" in options[0] else 1
    original.save(options[0], exif=exif)
    tool("cjxl", options[0], "a.jxl", "-e", 1, *options[1:])
    data, expected = Path("a.jxl").read_bytes(), original.rotate(-90 * ("turned" in options[0]), expand=True)
    assert probe(data) == expected.size
    assert difference(decode(data, 2000), expected) < 3
    with pytest.raises(ItemError):
        decode(data[: len(data) // 2], 200)


def test_a_huge_jpeg_xl_is_refused_from_its_header():
    with pytest.raises(ItemError, match="image too large"):
        decode(b"\xff\x0a" + (0b100 | 60_000 << 3 | 1 << 21).to_bytes(8, "little"), 200)


def test_an_svg_that_hangs_the_renderer_is_given_up():
    heavy = b'<feMorphology operator="dilate" radius="400"/>' * 200
    svg = (
        b'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="900"><filter id="f">%s</filter>'
        b'<circle r="800" filter="url(#f)"/></svg>'
    )
    with pytest.raises(ItemError, match="timed out: no result after 5 s"):
        decode(svg % heavy, 400)
    assert decode(svg % b"<feOffset/>", 100).width >= 100
