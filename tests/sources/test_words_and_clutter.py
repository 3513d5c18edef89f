import base64
import errno
import json
import os
import random
from pathlib import Path

import pytest
from builders import digest, html, http, picture, record, response, tool, write, write_tree, write_warc
from web_storage import serving

from tagweave import InputError
from tagweave.execution.pool import WorkerPool
from tagweave.sources import discovery
from tagweave.sources.reading import read_images
from tagweave.workspace.store import Workspace

SITE = "https://a.example/"


def texts(project):
    return {found["image"].rpartition("/")[2]: found["text"] for found in project.inspect()}


def crawled(added, pages, images, *records):
    pages = (response(SITE + name, html(body)) for name, body in pages.items())
    return added(write_warc("a.warc", [*pages, *(response(SITE + name, picture(name)) for name in images), *records]))


def test_embedded_titles_and_descriptions_are_words_and_keywords_are_not(added):
    fields = [
        "EXIF:ImageDescription",
        "IPTC:Caption-Abstract",
        "IPTC:ObjectName",
        "XMP:Title",
        "XMP:Description",
        "XPComment",
    ]
    files = [(f"{n}.jpg", "JPEG", field) for n, field in enumerate(fields)]
    files += [
        ("a.png", "PNG", "PNG:Description"),
        ("b.webp", "WEBP", "XMP:Title"),
        ("c.tif", "TIFF", "XMP:Description"),
    ]
    for name, format, field in [*files, ("filler.jpg", "JPEG", "EXIF:ImageDescription")]:
        words = "OLYMPUS DIGITAL CAMERA" if "filler" in name else "Héron at dusk"
        tool(
            "exiftool",
            "-overwrite_original",
            f"-{field}={words}",
            "-XMP:Subject=secret",
            write(f"p/{name}", picture(name, format=format)),
        )
    project = added("p")
    assert project.table()["caption"].to_list() == ["Héron at dusk"] * len(files) + [None]
    assert not any("secret" in text for text in texts(project).values())


def test_the_files_beside_a_photo_give_its_words(added):
    long = "a_very_long_name_from_a_phone_2024.jpg"
    beside = {
        "a.txt": "a heron".encode("utf-16"),
        "b.json": json.dumps({"caption": "a boat", "url": "x"}).encode(),
        "c.jpg.supplemental-metadata.json": json.dumps({"title": "c.jpg", "description": "a lake"}).encode(),
        "c.jpg(1).json": json.dumps({"description": "a pier"}).encode(),
        f"{long}.supplemental-metadata"[:46] + ".json": json.dumps({"description": "a reed"}).encode(),
        "metadata.csv": b"file_name,text,label\nsub/d.jpg,a gull,secret",
        "e.txt": b"0 0.5 0.5 0.2 0.2\n",
    }
    names = ["a.jpg", long, "b.jpg", "c(1).jpg", "c.jpg", "e.jpg", "f.jpg", "g.jpg", "sub/d.jpg"]
    write_tree("p", beside | {name: picture(name) for name in names})
    tool("exiftool", "-XMP:Description=a swan", "-XMP:Subject=secret", "p/f.xmp")
    Path("p/g.txt").symlink_to(write("private.txt", b"secret").absolute())
    project = added("p")
    assert project.table()["caption"].to_list() == [
        "a heron",
        "a reed",
        "a boat",
        "a pier",
        "a lake",
        None,
        "a swan",
        None,
        "a gull",
    ]
    project.label(write("train.csv", b"image,labels\na.jpg,secret\nb.jpg,"))
    project.export("p", format="xmp")
    project.add()
    assert project.status()["fit"] == "current"
    assert not any("secret" in text for text in texts(project).values())
    write("p/a.txt", b"a stork")
    project.add()
    assert project.table()["caption"][0] == "a stork"


def test_the_folders_above_a_source_are_not_its_words(added):
    write_tree("home/dogs/photos", {"herons/a.jpg": picture(1), "boats/b.jpg": picture(2)})
    text = texts(added(Path("home/dogs/photos").absolute()))["a.jpg"]
    assert set(text.split()) == {"photos", "herons", "a"}


def test_trash_and_thumbnails_are_counted_and_left_out(added):
    clutter = [
        "@eaDir/a.jpg",
        "#recycle/a.jpg",
        "@Recycle/a.jpg",
        ".thumbnails/a.jpg",
        ".trashed-17-a.jpg",
        "$RECYCLE.BIN/a.jpg",
        ".Trash-1000/a.jpg",
        "a.THM",
    ]
    project = added(write_tree("p", {name: picture(name) for name in [*clutter, "a.jpg", "trash/b.jpg"]}))
    assert set(texts(project)) == {"a.jpg", "b.jpg"}
    assert project.status()["skipped"] == {"not part of the collection": len(clutter)}


def test_screenshots_and_placeholders_are_counted_and_left_out(added):
    blurred = f"data:image/jpeg;base64,{base64.b64encode(picture(9)).decode()}"
    body = (
        '<img src="wait.jpg" data-src="a.jpg"><img src="wait.jpg" data-src="b.jpg">'
        f'<img src="{blurred}" data-src="c.jpg"><img src="small.jpg" data-src="d.jpg">'
    )
    screenshot = record(f"urn:view:{SITE}", picture(5), "resource", fields={"Content-Type": "image/jpeg"})
    project = crawled(added, {"": body}, ["a.jpg", "b.jpg", "c.jpg", "d.jpg", "small.jpg", "wait.jpg"], screenshot)
    assert set(texts(project)) == {"a.jpg", "b.jpg", "c.jpg", "d.jpg", "small.jpg"}
    assert [item["detail"] for item in project.skipped()] == ["a placeholder", "the crawler's screenshot"]


def test_pictures_in_css_variables_and_under_resizing_queries(added):
    body = (
        '<style>:root{--one: url("a.jpg")}</style><img alt="heron" style="background-image:var(--one)">'
        '<img alt="boat" src="b.jpg?w=90"><img alt="lake" src="c.php?id=1">'
    )
    found = texts(
        project := crawled(added, {"": body}, ["a.jpg", "b.jpg?format=750w", "b.jpg?w=300&h=200", "c.php?id=2&w=5"])
    )
    assert {name: text.split()[0] for name, text in found.items()} == {
        "a.jpg": "heron",
        "b.jpg?format=750w": "boat",
        "b.jpg?w=300&h=200": "boat",
        "c.php?id=2&w=5": "a",
    }
    assert project.missing() == [f"{SITE}c.php?id=1"]


@pytest.mark.parametrize(
    "card",
    [
        "<figure><img src={0}.jpg><figcaption>The {0}</figcaption></figure>",
        "<li><h3>The {0}</h3><a href={0}.jpg><img src={0}.jpg></a></li>",
        "<td><img src={0}.jpg><br>The {0}</td>",
    ],
)
def test_a_gallerys_image_has_its_own_words_and_not_its_neighbours(added, card):
    birds = ["heron", "finch", "stork"]
    body = f"<h1>Wetlands</h1><p>Seen in May.</p><div>{''.join(map(card.format, birds))}</div>"
    for name, text in texts(crawled(added, {"": body}, [f"{bird}.jpg" for bird in birds])).items():
        assert [bird for bird in birds if f"The {bird}" in text] == [name[:-4]]
        assert "Wetlands Seen in May." in text


def test_what_a_whole_site_repeats_is_not_nearby_text(added):
    banner = "<div>Win a holiday! " + "Terms and conditions apply to this offer. " * 10 + "</div>"
    pages = {
        f"{n}.html": f"{banner}<p>Story {'abcdefgh'[n] * (3 + n)}</p><img src={n}.jpg><div>Subscribe now</div>"
        for n in range(8)
    }
    for name, text in texts(crawled(added, pages, [f"{n}.jpg" for n in range(8)])).items():
        assert text.split("\n")[1] == f"Story {'abcdefgh'[int(name[0])] * (3 + int(name[0]))}"


@pytest.mark.parametrize("request_first", [True, False])
def test_the_answer_to_a_form_does_not_replace_the_page_and_folded_headers_are_read(added, request_first):
    later = {"date": "2025-01-01T00:00:00Z"}
    answer = response(
        SITE, html("<img src=a.jpg alt=wrong>", title="Thanks"), fields={"WARC-Record-ID": "<urn:x:1>"}, **later
    )
    request = record(SITE, b"POST / HTTP/1.1\r\n\r\n", "request", fields={"WARC-Concurrent-To": "<urn:x:1>"}, **later)
    folded = record(
        f"\r\n {SITE}b.jpg", http(picture(2)), fields={"WARC-Payload-Digest": f"\r\n\t{digest(picture(2))}"}
    )
    project = crawled(
        added,
        {"": "<img src=a.jpg alt=heron><img src=b.jpg>"},
        ["a.jpg"],
        *[answer, request][:: -1 if request_first else 1],
        folded,
    )
    assert project.table().select("image", "caption").rows() == [(f"{SITE}a.jpg", "heron"), (f"{SITE}b.jpg", None)]
    assert "Thanks" not in texts(project)["a.jpg"]


def test_remote_storage_fetches_little_notices_changes_and_explains_a_listing(added):
    filler = [record(f"{SITE}{n}.bin", random.Random(n).randbytes(1 << 20), "resource") for n in range(6)]
    write_warc("web/a.warc.gz", [*filler[:2], response(SITE + "a.jpg", picture(1)), *filler[2:]])
    write_tree("web", {"b.jpg": picture(2).ljust(5000, b"\0"), "folder": html('<a href="b.jpg">b.jpg</a>')})
    with serving("web") as server:
        project = added(f"http://{server.host}/a.warc.gz", f"http://{server.host}/b.jpg")
        [location] = Workspace(project.path).catalog.named_images().filter(address=SITE + "a.jpg").collect()["location"]
        server.sent = 0
        assert list(read_images([location])) == [picture(1)]
        assert server.sent < 200_000
        write("web/b.jpg", picture(3).ljust(5000, b"\0"))
        assert [source["state"] for source in project.status()["sources"]] == ["current", "changed"]
        with pytest.raises(InputError, match="a folder's listing"):
            project.add(f"http://{server.host}/folder/")


def test_a_pattern_is_no_file_where_its_characters_are_invalid(added, monkeypatch):
    def as_on_windows(path, describe=discovery.storage.describe):
        if "*" in path:
            raise OSError(errno.EINVAL, "The filename, directory name, or volume label syntax is incorrect")
        return describe(path)

    write("p/q/a.jpg", picture())
    monkeypatch.setattr(discovery.storage, "describe", as_on_windows)
    assert [entry.address for piece in discovery.discover("p/*/*.jpg") for entry in piece.entries] == ["p/q/a.jpg"]


def test_no_thread_of_a_worker_waits_on_its_standard_input():
    with WorkerPool(1) as pool:
        [found] = pool.map(os.fstat, [0])
    assert os.path.samestat(found, Path(os.devnull).stat())
