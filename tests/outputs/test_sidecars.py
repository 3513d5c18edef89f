import json
import os
import shutil
import subprocess

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tagweave.errors import InputError
from tagweave.outputs.sidecars import write_sidecars
from tagweave.sources.labels import read_labels
from tagweave.sources.xmp import Packet

LABELS = ["dog", "cat", "AC/DC", "R&D <猫>"]
EDITED = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><!-- a remark -->
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
    xmlns:own="http://example.org/own/" xmp:Rating="4" crs:Exposure2012="+0.35">
   <dc:title><rdf:Alt><rdf:li xml:lang="x-default">Tea &amp; cake</rdf:li>
    <rdf:li xml:lang="de">Süß</rdf:li></rdf:Alt></dc:title>
   <dc:subject><rdf:Bag><rdf:li>Cat</rdf:li><rdf:li>Paris</rdf:li></rdf:Bag></dc:subject>
   <lr:hierarchicalSubject><rdf:Bag><rdf:li>Places|Paris</rdf:li></rdf:Bag></lr:hierarchicalSubject>
   <own:Thing rdf:parseType="Resource"><own:Part>1</own:Part></own:Thing>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        assert not os.environ.get("CI"), "CI must install exiftool"
        pytest.skip("needs exiftool")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def fields(path):
    return json.loads(exiftool("-json", "-struct", "-XMP:all", "-Warning", path))[0]


def export(folder, *rows, labels=LABELS, **options):
    rows = [(str(row[0]), str(row[1]) if row[1] else None, row[2]) for row in rows]
    schema = {"address": pl.String, "path": pl.String, "tags": pl.List(pl.String)}
    return write_sidecars(pl.DataFrame(rows, schema=schema, orient="row"), labels, folder, **options)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "photos" / "a.jpg"
    path.parent.mkdir()
    Image.new("RGB", (8, 8)).save(path)
    return path


def test_exiftool_reads_a_new_sidecar_beside_the_untouched_photo(photo):
    original = photo.read_bytes()
    export(photo.parent, ("photos/a.jpg", photo, LABELS))
    found = fields(photo.with_name("a.jpg.xmp"))
    assert found["Subject"] == found["HierarchicalSubject"] == found["TagsList"] == LABELS
    assert "Warning" not in found
    assert photo.read_bytes() == original


def test_a_merge_keeps_every_field_and_a_second_replaces_only_our_tags(photo):
    sidecar = photo.with_suffix(".xmp")
    sidecar.write_text(EDITED, encoding="utf-8")
    before = fields(sidecar)
    export(photo.parent, ("a.jpg", photo, ["dog", "cat"]))
    assert files(photo.parent) == ["a.jpg", "a.xmp"]
    assert fields(sidecar) == before | {
        "Subject": ["Cat", "Paris", "dog"],
        "HierarchicalSubject": ["Places|Paris", "dog"],
        "TagsList": ["Places/Paris", "Cat", "dog"],
        "Written": ["dog"],
    }
    assert "<!-- a remark -->" in sidecar.read_text(encoding="utf-8")
    export(photo.parent, ("a.jpg", photo, ["AC/DC"]))
    assert fields(sidecar)["Subject"] == ["Cat", "Paris", "AC/DC"]


def test_tags_of_other_labels_stay_and_a_repeat_writes_nothing(photo):
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    export(photo.parent, ("a.jpg", photo, ["beach"]), labels=["beach"])
    summary = export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert (summary.merged, summary.unchanged) == (0, 1)
    assert Packet.from_sidecar(photo.with_name("a.jpg.xmp")).written_tags == ["dog", "beach"]


def test_our_tags_never_come_back_even_after_another_program_saves(photo):
    other = shutil.copy(photo, photo.with_name("b.jpg"))
    export(photo.parent, ("a.jpg", photo, ["dog", "AC/DC"]))
    with pytest.raises(InputError, match="no XMP keywords other than"):
        read_labels(photo.parent)
    exiftool("-overwrite_original", "-Subject+=holiday", photo.with_name("a.jpg.xmp"))
    exiftool("-overwrite_original", "-XMP:Subject=dog", other)
    said = read_labels(photo.parent).verdicts.select("name", "label", "value").rows()
    assert said == [(str(photo), "dog", None), (str(photo), "holiday", True), (str(other), "dog", True)]


def test_a_new_sidecar_does_not_hide_the_keywords_inside_the_photo(photo):
    Image.new("RGB", (8, 8)).save(photo, xmp=EDITED.encode())
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert Packet.from_sidecar(photo.with_name("a.jpg.xmp")).user_keywords() == ["Paris", "Cat"]


@pytest.mark.parametrize("options", [[], ["-CodedCharacterSet=UTF8"]])
def test_nor_does_it_hide_iptc_keywords(photo, options):
    exiftool("-overwrite_original", *options, "-IPTC:Keywords=café", photo)
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert fields(photo.with_name("a.jpg.xmp"))["TagsList"] == ["café", "dog"]


def test_a_slash_in_a_keyword_makes_no_new_keyword(photo):
    sidecar = photo.with_suffix(".xmp")
    sidecar.write_text(EDITED.replace("Paris", "Biel/Bienne"), encoding="utf-8")
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert read_labels(sidecar).labels == ["Biel/Bienne", "Cat"]


def test_another_folder_gets_a_merged_copy(photo, tmp_path):
    photo.with_suffix(".xmp").write_text(EDITED, encoding="utf-8")
    export(tmp_path / "out", ("../photos/a.jpg", photo, ["dog"]))
    assert 'xmp:Rating="4"' in (tmp_path / "out/photos/a.jpg.xmp").read_text(encoding="utf-8")
    assert photo.with_suffix(".xmp").read_text(encoding="utf-8") == EDITED


def test_short_names_unless_two_photos_would_share_one(photo):
    rows = [(name, photo.with_name(name), ["dog"]) for name in ("b.heic", "c.jpg", "c.png", "d.NEF", "d.jpg")]
    export(photo.parent, *rows, short_names=True)
    assert files(photo.parent) == ["a.jpg", "b.xmp", "c.jpg.xmp", "c.png.xmp", "d.jpg.xmp", "d.xmp"]


def test_a_damaged_sidecar_is_left_alone(photo):
    photo.with_name("a.jpg.xmp").write_text("<x:xmpmeta cut")
    summary = export(photo.parent, ("a.jpg", photo, ["dog"]), ("https://a.org/b.jpg", None, ["dog"]))
    assert (summary.created, len(summary.failed)) == (1, 1)
    assert photo.with_name("a.jpg.xmp").read_text() == "<x:xmpmeta cut"


def test_a_link_does_not_lead_out_of_the_folder(photo, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "a.org").symlink_to(photo.parent)
    assert export(tmp_path / "out", ("https://a.org/b.jpg", None, ["dog"])).failed
    assert files(photo.parent) == ["a.jpg"]


PARTS = st.sampled_from(
    ["..", ".", "", "a", "A", "a.xmp", "%2e%2e", "..\\..", "C:", "nul", "?", "\0", "é" * 200, "a/" * 99]
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.lists(PARTS, max_size=5).map(lambda parts: "https://" + "/".join(parts)), min_size=1, max_size=5))
def test_any_urls_get_a_sidecar_each_inside_the_folder(tmp_path_factory, urls):
    top = tmp_path_factory.mktemp("xmp")
    folder = top / "1/2/3/4/5/out"
    summary = export(folder, *((url, None, ["dog"]) for url in urls))
    assert summary.created == len(files(top)) == len({name.casefold() for name in files(folder)}) == len(urls)
