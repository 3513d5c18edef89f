import io
from pathlib import Path

import numpy as np
import pytest
from builders import html, picture, response, write, write_warc
from PIL import Image
from sites import image_url

from tagweave import InputError
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import read_targets

FIRST, SECOND = image_url("birds", 0, 0), image_url("birds", 0, 1)


def label(project, name, text, **options):
    Path(name).write_text(text)
    return project.label(name, **options)


def known(project, of="images"):
    workspace = Workspace(project.path)
    truth, catalog = read_targets(workspace), workspace.catalog
    y, table, key = (
        (truth.y, catalog.addresses, "image_id") if of == "images" else (truth.page_y, catalog.pages, "page_id")
    )
    return {
        (address, label): y[node, column]
        for address, node in table.select("address", key).collect().rows()
        for column, label in enumerate(truth.labels)
        if not np.isnan(y[node, column])
    }


def test_a_list_says_no_to_its_other_labels_unless_partial(project):
    text = f"image,labels\n{FIRST},cat\n{SECOND},dog\n"
    label(project, "a.csv", text)
    assert known(project) == {(FIRST, "cat"): 1, (FIRST, "dog"): 0, (SECOND, "cat"): 0, (SECOND, "dog"): 1}
    label(project, "a.csv", text, partial=True)
    assert known(project) == {(FIRST, "cat"): 1, (SECOND, "dog"): 1}


def test_the_latest_verdict_wins_whatever_its_letter_case(project):
    label(project, "a.csv", f"image,label,value\n{FIRST},Cat,yes\n{SECOND},Cat,yes\n")
    label(project, "b.csv", f"image,label,value\n{FIRST},cat,no\n")
    assert known(project) == {(FIRST, "Cat"): 0, (SECOND, "Cat"): 1}


def test_an_empty_cell_does_not_erase_an_earlier_verdict(project):
    label(project, "a.csv", f"image,label,value\n{FIRST},cat,yes\n")
    label(project, "b.csv", f"image,cat,dog\n{FIRST},,1\n{SECOND},0,0\n")
    assert known(project)[FIRST, "cat"] == 1


def test_rows_that_match_nothing_are_named(project):
    result = label(project, "a.csv", f"image,labels\n{FIRST},cat\nlost.jpg,cat\n")
    assert (result.matched, [line.split(": ")[:2] for line in result.unmatched]) == (1, [["row 3", "lost.jpg"]])
    with pytest.raises(InputError, match=r"a\.csv: none of its rows matches"):
        label(project, "a.csv", "image,labels\nlost.jpg,cat\n")
    assert known(project) == {(FIRST, "cat"): 1}


def test_a_verdict_survives_a_move_and_a_metadata_edit(project):
    write("photos/a.jpg", picture(7))
    project.add("photos")
    label(project, "a.csv", "image,labels\na,cat\n")
    exif = Image.Exif()
    exif[0x010E] = "A description"
    segment = b"\xff\xe1" + (len(exif.tobytes()) + 2).to_bytes(2, "big") + exif.tobytes()
    edited = picture(7)[:2] + segment + picture(7)[2:]
    assert Image.open(io.BytesIO(edited)).getexif()[0x010E] == "A description"
    Path("photos/a.jpg").unlink()
    write("photos/2024/b.jpg", edited)
    project.add("photos")
    assert known(project) == {("photos/2024/b.jpg", "cat"): 1}


@pytest.mark.parametrize("step", [1, -1])
def test_a_host_covers_its_subdomains_and_the_closer_verdict_wins_in_any_order(project, step):
    hosts = "shop.example", "img.shop.example", "old.shop.example", "workshop.example"
    write_warc("shops.warc", [response(f"https://{host}/{page}", html(host)) for host in hosts for page in "ab"])
    project.add("shops.warc")
    for name, text in [
        ("hosts.csv", "host,labels\nshop.example,tools\n"),
        ("old.csv", "host,label,value\nold.shop.example,tools,no\n"),
        ("pages.csv", "page,label,value\nhttps://shop.example/b,tools,no\n"),
    ][::step]:
        label(project, name, text)
    assert {page: value for (page, _), value in known(project, "pages").items()} == {
        "https://shop.example/a": 1,
        "https://shop.example/b": 0,
        "https://img.shop.example/a": 1,
        "https://img.shop.example/b": 1,
        "https://old.shop.example/a": 0,
        "https://old.shop.example/b": 0,
    }
