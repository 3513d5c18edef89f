"""A sidecar hides the metadata inside its photo from digiKam, so it must carry it."""

import pytest
from PIL import Image, PngImagePlugin
from pillow_heif import from_pillow
from sidecar_tools import EDITED, edit, export, fields, packet

FACE = "{AppliedToDimensions={W=8,H=8,Unit=pixel},RegionList=[{Name=Jo,Type=Face,Area={X=0.5,Y=0.5,W=0.2,H=0.2}}]}"


def exported(photo):
    export(photo.parent, (photo.name, photo, ["dog"]))
    return fields(photo.with_name(photo.name + ".xmp"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
def test_a_new_sidecar_carries_all_of_the_photos_xmp(photo, suffix):
    photo, image = photo.with_suffix(suffix), Image.new("RGB", (64, 64))
    (from_pillow(image) if suffix == ".heic" else image).save(photo)
    edit(photo, "-XMP:Rating=5", "-XMP:Title-de=Süß", "-XMP:Rights=Jo", f"-RegionInfo={FACE}", "-EXIF:Artist=Kim")
    inside = {name: value for name, value in fields(photo).items() if name not in ("SourceFile", "XMPToolkit")}
    found = exported(photo)
    assert inside.keys() == {"Rating", "Title-de", "Rights", "RegionInfo"}
    assert (inside | {"Creator": ["Kim"], "Subject": ["dog"]}).items() <= found.items()
    assert "Warning" not in found


def test_compressed_xmp_is_found(photo):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", EDITED, zip=True)
    Image.new("RGB", (8, 8)).save(photo.with_suffix(".png"), pnginfo=chunks)
    assert exported(photo.with_suffix(".png"))["Rating"] == 4


def test_it_carries_exif_and_iptc_where_the_xmp_is_silent(photo):
    iptc = (
        "-IPTC:ObjectName=old",
        "-IPTC:Caption-Abstract=Café",
        "-IPTC:City=Köln",
        "-IPTC:By-line=A",
        "-IPTC:By-line=B",
    )
    exif = "-EXIF:ImageDescription=older", "-EXIF:Copyright=© Jo", "-EXIF:UserComment=猫", "-XPKeywords=tea;cake"
    edit(photo, "-XMP:Title=new", "-EXIF:DateTimeOriginal=2020:01:02 03:04:05", *iptc, *exif)
    found = exported(photo)
    expected = {"Title": "new", "Description": "Café", "City": "Köln", "Creator": ["A", "B"], "Rights": "© Jo"}
    assert (expected | {"UserComment": "猫", "TagsList": ["tea", "cake", "dog"]}).items() <= found.items()
    assert "DateTimeOriginal" not in found


def test_the_date_of_a_later_edit_does_not_become_the_date_of_the_photo(photo):
    taken = "-EXIF:DateTimeOriginal=2020:01:02 03:04:05", "-OffsetTimeOriginal=+02:00"
    edit(photo, "-XMP:CreateDate=2024:01:01 00:00:00", *taken)
    assert exported(photo)["DateTimeOriginal"] == "2020:01:02 03:04:05+02:00"


def test_damaged_xmp_costs_nothing_else(photo):
    exif = Image.Exif()
    exif[0x013B] = "Kim"
    Image.new("RGB", (8, 8)).save(photo, xmp=EDITED.encode()[:300], exif=exif)
    assert exported(photo)["Creator"] == ["Kim"]


def test_a_bare_sidecar_of_format_1_is_mended_once(photo):
    edit(photo, "-XMP:Rating=5", "-XMP:Subject=removed")
    sidecar = photo.with_name("a.jpg.xmp")
    sidecar.write_text(packet(["dog"], ["dog"], ["dog"], written=["dog"]))
    found = exported(photo)
    assert (found["Rating"], found["Subject"], found["Written"]) == (5, ["dog"], ["dog"])
    edit(sidecar, "-Rating=")
    assert "Rating" not in exported(photo)


@pytest.mark.parametrize("written", [None, ["dog"]])
def test_what_another_program_left_out_stays_out(photo, written):
    edit(photo, "-XMP:Rating=5")
    more = "<xmp:Label>Red</xmp:Label>" if written else ""
    photo.with_name("a.jpg.xmp").write_text(packet(["dog"], ["dog"], ["dog"], written, more))
    assert "Rating" not in exported(photo)
