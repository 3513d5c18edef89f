import errno
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sidecar_tools import EDITED, LABELS, exiftool, export, fields, files, packet, said

from tagweave.errors import InputError, TagweaveError
from tagweave.labels.files import read_labels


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
        "Format": 2,
        "Seen": ["Paris|dc:subject digiKam:TagsList lr:hierarchicalSubject", "Cat|dc:subject digiKam:TagsList"],
    }
    assert "<!-- a remark -->" in sidecar.read_text(encoding="utf-8")
    export(photo.parent, ("a.jpg", photo, ["AC/DC"]))
    assert fields(sidecar)["Subject"] == ["Cat", "Paris", "AC/DC"]


def test_tags_of_other_labels_stay_and_a_repeat_writes_nothing(photo):
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    export(photo.parent, ("a.jpg", photo, ["beach"]), labels=["beach"])
    summary = export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert (summary.merged, summary.unchanged) == (0, 1)
    assert fields(photo.with_name("a.jpg.xmp"))["Written"] == ["dog", "beach"]


def test_our_tags_never_come_back_even_after_another_program_saves(photo):
    other = shutil.copy(photo, photo.with_name("b.jpg"))
    export(photo.parent, ("a.jpg", photo, ["dog", "AC/DC"]))
    with pytest.raises(InputError, match="no XMP keywords other than"):
        read_labels(photo.parent)
    exiftool("-overwrite_original", "-Subject+=holiday", photo.with_name("a.jpg.xmp"))
    exiftool("-overwrite_original", "-XMP:Subject=dog", other)
    rows = read_labels(photo.parent).verdicts.select("name", "label", "value").rows()
    assert rows == [(str(photo), "dog", None), (str(photo), "holiday", True), (str(other), "dog", True)]


def test_a_new_sidecar_does_not_hide_the_keywords_inside_the_photo(photo):
    Image.new("RGB", (8, 8)).save(photo, xmp=EDITED.encode())
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert read_labels(photo.with_name("a.jpg.xmp")).labels == ["Places", "Paris", "Cat"]


@pytest.mark.parametrize("options", [[], ["-CodedCharacterSet=UTF8"]])
def test_nor_does_it_hide_iptc_keywords(photo, options):
    exiftool("-overwrite_original", *options, "-IPTC:Keywords=café", photo)
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert fields(photo.with_name("a.jpg.xmp"))["TagsList"] == ["café", "dog"]


def test_a_slash_in_a_keyword_makes_no_new_keyword(photo):
    sidecar = photo.with_suffix(".xmp")
    sidecar.write_text(EDITED.replace("Paris", "Biel/Bienne"), encoding="utf-8")
    export(photo.parent, ("a.jpg", photo, ["dog"]))
    assert read_labels(sidecar).labels == ["Places", "Biel/Bienne", "Cat"]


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
    for created in 1, 0:
        summary = export(photo.parent, ("a.jpg", photo, ["dog"]), ("https://a.org/b.jpg", None, ["dog"]))
        assert (summary.created, len(summary.failed)) == (created, 1)
    with pytest.raises(TagweaveError, match=r"(?s)No sidecar could be written.*damaged XMP"):
        export(photo.parent, ("a.jpg", photo, ["dog"]), ("https://a.org/c.jpg", None, []))
    assert photo.with_name("a.jpg.xmp").read_text() == "<x:xmpmeta cut"


def test_an_export_that_can_write_nothing_fails_after_trying_every_file(photo, monkeypatch):
    def read_only(path, data):
        raise OSError(errno.EROFS, "Read-only file system")

    with pytest.raises(TagweaveError, match="Cannot write sidecars to"):
        export(photo / "out", ("a.jpg", photo, ["dog"]))
    rows = [(name, photo.with_name(name), ["dog"]) for name in ("a.jpg", "b.jpg", "c.jpg")]
    export(photo.parent, rows[0])
    monkeypatch.setattr(Path, "write_bytes", read_only)
    assert export(photo.parent, rows[0]).unchanged == 1
    with pytest.raises(TagweaveError, match=r"(?s)b.jpg.xmp: Read-only.*c.jpg.xmp: Read-only"):
        export(photo.parent, *rows)


@pytest.mark.parametrize("short_names", [False, True])
@pytest.mark.parametrize("sibling", ["a.CR3", "A.raf", "a.MOV", "a.xcf", "a"])
def test_a_short_name_is_not_taken_from_a_file_that_tagweave_cannot_read(photo, tmp_path, sibling, short_names):
    photo.with_name(sibling).write_bytes(b"no picture")
    photo.with_suffix(".xmp").write_text(theirs := packet(["holiday"]))
    for folder in tmp_path / "out", photo.parent:
        export(folder, ("a.jpg", photo, ["dog"]), short_names=short_names)
        assert "holiday" not in (folder / "a.jpg.xmp").read_text()
    assert photo.with_suffix(".xmp").read_text() == theirs


def test_a_short_name_is_read_for_its_owner_alone(photo):
    photo.with_suffix(".CR3").write_bytes(b"no picture")
    for name in "b.jpg", "b.txt", "c.heic", "c.mov", "d.jpg", "e.jpg", "e.mov":
        shutil.copy(photo, photo.with_name(name))
    for stem, declared in {"a": "", "b": "", "c": "", "d": "NEF", "e": "JPG"}.items():
        more = f"<photoshop:SidecarForExtension>{declared}</photoshop:SidecarForExtension>"
        photo.with_name(f"{stem}.xmp").write_text(packet(["holiday"], more=more))
    assert [name for name, _ in said(photo.parent)] == ["a.CR3", "b.jpg", "e.jpg"]
    assert "c.xmp (it could be for any of several files)" in read_labels(photo.parent).reading
    assert said(photo.with_suffix(".xmp")) == {("a.CR3", "holiday"): True}


def test_a_link_does_not_lead_out_of_the_folder(photo, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "a.org").symlink_to(photo.parent)
    with pytest.raises(TagweaveError, match="a symbolic link leads"):
        export(tmp_path / "out", ("https://a.org/b.jpg", None, ["dog"]))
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
