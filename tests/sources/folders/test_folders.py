import gzip
import os
import sys
from pathlib import Path
from unittest.mock import Mock

import builders as b
import fsspec
import pytest
from fsspec.implementations.memory import MemoryFile
from scanned import Scanned, sha

from tagweave.errors import InputError
from tagweave.sources import limits
from tagweave.sources.discovery import discover, source_identity
from tagweave.sources.reading import read_images
from tagweave.sources.scanning import scan

CAT = b.picture(1)
WARC = b.gzip_each([b.response("https://example.org/a.jpg", CAT)])


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photos(*names, folder="photos"):
    return b.write_tree(folder, dict.fromkeys(names, CAT))


def keys(source, **options):
    return {piece.key for piece in discover(source, **options)}


def test_a_folder_is_a_page_that_shows_its_images_and_links_to_its_subfolders():
    b.write("photos/2024/films/LICENSE", b"No image here")
    result = Scanned(photos("a.jpg", "2024/May/b.jpg"))
    assert result.links == {("photos", "photos/2024"): 1, ("photos/2024", "photos/2024/May"): 1}
    shows = result.tables["shows"].select("page_id", "address_id").rows()
    assert [(result.pages[page], result.addresses[image]) for page, image in shows] == [
        ("photos", "photos/a.jpg"),
        ("photos/2024/May", "photos/2024/May/b.jpg"),
    ]


@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("a/photos", "a/photos/x.jpg"),
        ("./a//photos/", "a/photos/x.jpg"),
        (".", "a/photos/x.jpg"),
        ("a/photos/x.jpg", "a/photos/x.jpg"),
    ],
)
def test_the_address_is_the_path_from_the_argument(source, address):
    photos("x.jpg", folder="a/photos")
    result = Scanned(source)
    assert result.tables["addresses"].select("address", "path").rows() == [
        (address, Path(address).absolute().as_posix())
    ]


def test_odd_names():
    names = ["100% crop.jpg", "DCIM/IMG 1.JPG", "[2024]/day #1.Jpeg", "no extension", "море.jpg"]
    assert Scanned(photos(*names, folder="p[1]")).addresses == [f"p[1]/{name}" for name in names]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8():
    b.write_tree("s", {os.fsdecode(b"caf\xe9.jpg"): CAT, "p.html": b"<img src='caf%E9.jpg'>"})
    assert list(Scanned("s").shows) == [("s/p.html", "s/caf%E9.jpg")]


def test_system_files_workspaces_and_masks_are_no_images():
    hidden = "._a.jpg", "__MACOSX/b.jpg", "@eaDir/c.jpg", ".git/d", "w/tagweave-workspace.json", "w/e.jpg"
    masks = "voc/SegmentationClass/a.png", "coco/annotations/panoptic_val/a.png", "coco/annotations/panoptic_val.json"
    result = Scanned(photos("voc/JPEGImages/a.jpg", "coco/val/a.jpg", *hidden, *masks))
    assert result.addresses == ["photos/coco/val/a.jpg", "photos/voc/JPEGImages/a.jpg"]
    assert result.reasons == ["not part of the collection", *["annotation masks"] * 2]


def test_bad_files_are_listed_and_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 5000)
    files = {
        "a.jpg": b"",
        "b.jpg": CAT[:20],
        "c.jpg": CAT + bytes(5000),
        "d.warc.gz": b.html("Not found"),
        "e.jpg": CAT,
    }
    folder = b.write_tree("s", files | {"song.mp3": bytes(99), "more.warc.gz": WARC})
    os.mkfifo(folder / "f.jpg")
    result = Scanned(folder)
    assert result.addresses == ["https://example.org/a.jpg", "s/e.jpg"]
    assert result.reasons == ["not an image", "damaged image", "file too large", "damaged archive", "unreadable file"]
    assert result.counts == {"used": 2, "not a page or image": 1, "skipped": 5}


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("../i/a.jpg@v=2", "example.org/i/a.jpg@v=2"),
        ("../i/a.jpg?v=2", "example.org/i/a.jpg@v=2"),
        ("../i/a.jpg%3Fv=2", "example.org/i/a.jpg?v=2"),
        ("a.jpg?v=2", "example.org/blog/a.jpg"),
        ("/i/a.jpg", "example.org/i/a.jpg"),
        ("/i/a.jpg", "i/a.jpg"),
        ("https://cdn.example/a b.jpg", "cdn.example/a b.jpg"),
        ("//cdn.example:8080/a?b=1", "cdn.example+8080/a@b=1"),
        ("./My trip_files/b(1).jpg", "example.org/blog/My trip_files/b(1).jpg"),
        ("My%20trip_files\\100%.jpg", "example.org/blog/My trip_files/100%.jpg"),
        ("a%20b.jpg", "example.org/blog/a%20b.jpg"),
        ("A.JPG", "example.org/blog/a.jpg"),
        ("\u00e9.jpg", "example.org/blog/e\u0301.jpg"),
    ],
)
def test_a_mirror_page_finds_its_image(reference, name):
    b.write_tree("m", {"example.org/blog/index.html": b.html(f"<img src='{reference}' alt=x>"), name: CAT})
    assert Scanned("m").shows == {("m/example.org/blog/index.html", f"m/{name}"): "x"}


def test_mirror_links_reach_index_pages_and_renamed_ones():
    links = "<base href=https://example.org/><a href=blog/>1</a><a href=/blog>2</a><a href=post?id=1>3</a>"
    pages = {"index.html": b.html(links), "blog/index.html": gzip.compress(b.html("")), "post@id=1.html": b.html("")}
    result = Scanned(b.write_tree("example.org", pages))
    home = "example.org/index.html"
    assert result.links == {(home, "example.org/blog/index.html"): 2, (home, "example.org/post@id=1.html"): 1}
    assert set(result.tables["pages"]["host"]) == {"example.org"}


@pytest.mark.parametrize("source", ["m", "m/*"])
def test_nothing_leads_outside_the_source(tmp_path, source):
    secret = photos("secret.jpg", folder=tmp_path / "private") / "secret.jpg"
    tags = (f"<img src='{reference}'>" for reference in ("../private/secret.jpg", secret, secret.as_uri(), "file.jpg"))
    mirror = b.write_tree("m", {"index.html": b.html("".join(tags)), "sub/a.jpg": b.picture(2)})
    for name, target in {
        "file.jpg": secret,
        "folder": secret.parent,
        "inside.jpg": "sub/a.jpg",
        "sub/loop": ".",
    }.items():
        (mirror / name).symlink_to(target)
    result = Scanned(source)
    assert result.addresses == ["m/inside.jpg", "m/sub/a.jpg"]
    assert result.skipped == [(name, "link leads outside the source") for name in ("m/file.jpg", "m/folder")]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("p/*/0?.jpg", ["a/01", "b/02"]),
        ("p/**", ["a/01", "a/10", "b/02"]),
        ("p/a/{01..09}.jpg", ["a/01"]),
        ("p/[b]", ["b/02"]),
    ],
)
def test_globs(pattern, found):
    result = Scanned(photos("a/01.jpg", "a/10.jpg", "b/02.jpg", "b/labels.csv", folder="p").parent / pattern)
    assert (result.addresses, result.counts["used"]) == ([f"p/{name}.jpg" for name in found], len(found))


@pytest.mark.parametrize(("source", "count"), [("", 2), ("/*.gz", 1), ("/c.warc.gz", 1)])
def test_remote_storage(tmp_path, source, count):
    bucket = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe({f"{bucket}/c.warc.gz": WARC, f"{bucket}/p/a.jpg": CAT})
    assert Scanned(bucket + source).addresses == ["https://example.org/a.jpg", f"{bucket}/p/a.jpg"][:count]


def test_a_remote_file_that_fails_costs_its_images_and_shows_no_password(tmp_path, monkeypatch):
    url = f"memory://user:password@{tmp_path.name}/c.warc.gz"
    fsspec.filesystem("memory").pipe(url, WARC)
    result = Scanned(url)
    assert result.tables["addresses"]["archive"].to_list() == [f"memory://{tmp_path.name}/c.warc.gz"]
    monkeypatch.setattr(MemoryFile, "read", Mock(side_effect=RuntimeError("connection dropped")))
    (error,) = read_images(result.scans["images"]["location"])
    assert str(error) == f"unreadable file: memory://{tmp_path.name}/c.warc.gz: connection dropped"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent", "no such file"),
        ("*.wacz", "matches no file"),
        ("notes.warc.gz", "is not a web archive"),
        ("failed.warc", "not an archive"),
        ("empty.warc", "is empty"),
        ("bare", "found no archive"),
        ("nosuchscheme://a/b", "cannot be read"),
    ],
)
def test_a_bad_source_is_named(source, message):
    b.write_tree(
        ".", {"notes.warc.gz": gzip.compress(b"notes"), "failed.warc": b.html(""), "empty.warc": b"", "bare/a.csv": b""}
    )
    with pytest.raises(InputError, match=message) as error:
        discover(source)
    assert str(error.value).startswith(source)


def test_only_a_change_that_matters_changes_a_key(tmp_path, monkeypatch):
    folder = b.write_tree("p", {f"{number}.jpg": b"" for number in range(1500)})
    before = keys("p")
    b.write_tree(folder, {"tags.csv": b"", "1.jpg.xmp": b"", "w/tagweave-workspace.json": b""})
    assert keys("p") == before
    b.write(folder / "700a.jpg", CAT)
    assert len(keys("p") - before) == 1 < len(before)
    after = keys("p")
    os.utime(folder / "1.jpg", ns=(1, 1))
    assert len(keys("p") - after) == 1
    now, identity = keys("p"), source_identity("./p/")
    monkeypatch.chdir(folder)
    assert (keys("p", base=tmp_path), source_identity(".")) == (now, identity)


def test_progress_adds_up_to_the_size():
    for piece in discover(str(b.write_tree("s", {"a.jpg": CAT, "b.warc.gz": WARC * 50}))):
        steps = []
        list(scan(piece, 32, steps.append))
        assert sum(steps) == piece.size


def test_a_changed_or_deleted_file_is_refused_when_read():
    folder = b.write_tree("s", {"a.jpg": CAT, "b.jpg": CAT, "c.jpg": CAT, "d.warc.gz": WARC})
    locations = Scanned(folder).scans["images"].sort("address")["location"]
    b.write_tree(folder, {"a.jpg": CAT[:-3] + b"new", "d.warc.gz": WARC[:99]})
    (folder / "b.jpg").unlink()
    archived, changed, deleted, intact = read_images(locations)
    assert [archived.reason, changed.reason, deleted.reason] == ["source changed", "source changed", "unreadable file"]
    assert sha(intact) == sha(CAT)
