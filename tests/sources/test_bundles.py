from email.message import EmailMessage
from pathlib import Path

import pytest
from builders import html, picture, write, write_tree, zip_bytes
from libzim.writer import Creator, Item, StringProvider
from web_storage import serving


def shown(project):
    return {record["image"]: (record["pages"], record["text"]) for record in project.inspect()}


def copied(project):
    project.export("out", format="files")
    return sorted(file.read_bytes() for file in Path("out").glob("*.jpg"))


def test_a_zip_file_is_read_like_the_folder_that_it_holds(added):
    files = {"2024/a.jpg": picture(1), "2024/a.txt": b"a heron", "../b.jpg": picture(2), "__MACOSX/._a.jpg": b"x"}
    write("photos/trip.ZIP", zip_bytes(files | {"inner.zip": zip_bytes(files), "bomb.jpg": bytes(200 << 20)}))
    write("photos/cut.zip", zip_bytes(files)[:900])
    project = added("photos")
    assert project.table().select("image", "page", "caption").rows() == [
        ("photos/trip.ZIP/2024/a.jpg", "photos/trip.ZIP/2024", "a heron"),
        ("photos/trip.ZIP/b.jpg", "photos/trip.ZIP", None),
    ]
    assert {item["address"]: item["reason"] for item in project.skipped()} == {
        "photos/cut.zip": "damaged archive",
        "photos/trip.ZIP/inner.zip": "archive inside an archive",
        "photos/trip.ZIP/bomb.jpg": "decompression bomb",
    }
    assert copied(project) == sorted([picture(1), picture(2)])
    assert project.label(write("train.csv", b"image,labels\na.jpg,bird")).matched == 1
    write("photos/trip.ZIP", zip_bytes(files | {"c.jpg": picture(3)}))
    assert project.table().height == 3


def test_a_page_that_chromium_saved(page, added):
    body = (
        '<img src="a.jpg" alt="a heron"><div style="background:url(b.jpg);height:50px"></div>'
        '<a href="more.html">more</a>'
    )
    write_tree(
        "site",
        {"index.html": html(body), "more.html": html("<img src=b.jpg>"), "a.jpg": picture(1), "b.jpg": picture(2)},
    )
    with serving("site") as server:
        for name in "index", "more":
            page.route("**/*.html", lambda route: route.fulfill(response=route.fetch(), content_type="text/html"))
            page.route("**/*.jpg", lambda route: route.fulfill(response=route.fetch(), content_type="image/jpeg"))
            page.goto(f"http://{server.host}/{name}.html")
            write(
                f"saved/{name}.mhtml", page.context.new_cdp_session(page).send("Page.captureSnapshot")["data"].encode()
            )
    project, site = added("saved"), f"http://{server.host}"
    assert shown(project)[f"{site}/a.jpg"][0] == [f"{site}/index.html"]
    assert "a heron" in shown(project)[f"{site}/a.jpg"][1]
    assert shown(project)[f"{site}/b.jpg"][0] == [f"{site}/index.html", f"{site}/more.html"]
    assert project.status()["links"] == 1
    assert copied(project) == sorted([picture(1), picture(2)])
    write("cut.mht", Path("saved/index.mhtml").read_bytes()[:-700])
    assert "truncated archive" in added("cut.mht").status()["skipped"]


def test_mhtml_whose_pictures_have_only_content_ids(added):
    message = EmailMessage()
    message.set_content('<img src="cid:one@mail" alt="a heron">', subtype="html")
    message.add_related(picture(1), "image", "jpeg", cid="<one@mail>")
    [(pages, text)] = shown(added(write("a.mht", bytes(message)))).values()
    assert pages == ["a.mht/0"]
    assert "a heron" in text


class Entry(Item):
    def __init__(self, path, data):
        self.get_path, self.get_title, self.get_hints = lambda: path, lambda: "", dict
        self.get_mimetype = lambda: "text/html" if data.startswith(b"<") else "image/jpeg"
        self.get_contentprovider = lambda: StringProvider(data)


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_zim_file(added, is_cut):
    pages = {
        "A/Heron": html('<img src="../I/h%C3%A9ron.jpg" alt="wading"><a href="Ship">x</a>'),
        "A/Boat": html("<img src=../I/b.jpg>"),
    }
    with Creator(Path("wiki.zim")).config_nbworkers(1) as creator:
        for path, data in (pages | {"I/héron.jpg": picture(1), "I/b.jpg": picture(2)}).items():
            creator.add_item(Entry(path, data))
        creator.add_redirection("A/Ship", "", "A/Boat", {})
    if is_cut:
        write("wiki.zim", Path("wiki.zim").read_bytes()[:-500])
        assert added("wiki.zim", write("a.jpg", picture())).status()["skipped"] == {"damaged archive": 1}
        return
    project = added("wiki.zim")
    assert shown(project)["wiki.zim/I/héron.jpg"][0] == ["wiki.zim/A/Heron"]
    assert "wading" in shown(project)["wiki.zim/I/héron.jpg"][1]
    assert project.status()["links"] == 1
    assert copied(project) == sorted([picture(1), picture(2)])
