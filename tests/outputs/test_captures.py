import json
from pathlib import Path

import pytest
from builders import digest, html, picture, response, revisit, write_tree, write_warc
from warcio.archiveiterator import ArchiveIterator

from tagweave import InputError, Project

HERON, BOAT = "https://www.Birds.example/heron.jpg?b=2&a=1", "https://boats.example/boat.png"


def dated(year):
    return f"{year}-03-04T05:06:07Z"


@pytest.fixture(params=[".warc.gz", ".warc"])
def archive(request, tmp_path, monkeypatch, tiny_encoder):
    """The heron in 2010, 2015 (a revisit) and 2020, and the boat in 2020."""
    monkeypatch.chdir(tmp_path)
    heron, boat = picture(1), picture(2, (80, 40), "PNG")
    page = html(f'<img src="{HERON}" alt="a &quot;heron&quot;">')
    old = [response(HERON, heron, date=dated(2010)), response("https://birds.example/", page, date=dated(2010))]
    new = [response(HERON, heron, date=dated(2020)), response(BOAT, boat, date=dated(2020))]
    write_warc(f"crawls/old/1{request.param}", old)
    write_warc(
        f"crawls/new/1{request.param}", [revisit(HERON, {"WARC-Payload-Digest": digest(heron)}, date=dated(2015)), *new]
    )
    Path("train.csv").write_text(f"image,labels\n{HERON},bird\n{BOAT},boat")
    (project := Project()).add("crawls", encoder=tiny_encoder)
    project.label("train.csv")
    return project


def test_a_row_describes_its_image(archive):
    assert archive.table().select("host", "type", "size", "width", "height", "page", "caption", "digest").rows() == [
        ("boats.example", "image/png", len(png := picture(2, (80, 40), "PNG")), 80, 40, None, None, digest(png)),
        (
            "www.birds.example",
            "image/jpeg",
            len(picture(1)),
            64,
            48,
            "https://birds.example/",
            'a "heron"',
            digest(picture(1)),
        ),
    ]


def test_each_capture_has_the_place_that_warcio_finds(archive):
    expected = set()
    for path in Path("crawls").rglob("1.*"):
        with path.open("rb") as file:
            for record in (records := ArchiveIterator(file)):
                url, date = map(record.rec_headers.get_header, ["WARC-Target-URI", "WARC-Date"])
                expected.add((url, date, str(path), records.get_record_offset(), records.get_record_length()))
    rows = archive.table("capture").select("image", "captured", "archive", "offset", "length").rows()
    assert rows == sorted(row for row in expected if row[0] in (HERON, BOAT))
    assert len(rows) == 4


def test_a_year_counts_the_images_captured_in_it(archive):
    assert archive.table("year").select("year", "tags", "n_bird", "n_boat", "images").rows() == [
        (2010, ["bird"], 1, 0, 1),
        (2015, ["bird"], 1, 0, 1),
        (2020, ["bird", "boat"], 1, 1, 2),
    ]


def test_the_index_is_sorted_and_a_revisit_leads_to_its_content(archive):
    archive.export("all.cdxj")
    lines = [line.split(" ", 2) for line in Path("all.cdxj").read_text().splitlines()]
    assert [line[:2] for line in lines] == [
        *(["example,birds)/heron.jpg?a=1&b=2", f"{year}0304050607"] for year in (2010, 2015, 2020)),
        ["example,boats)/boat.png", "20200304050607"],
    ]
    archive.export("one.cdxj", where="captured LIKE '2015%'")
    fields = json.loads(Path("one.cdxj").read_text().split(" ", 2)[2])
    assert (fields["tags"], fields["mime"], fields["filename"][:5]) == ("bird", "image/jpeg", "new/1")
    with Path("crawls", fields["orig.filename"]).open("rb") as file:
        file.seek(int(fields["orig.offset"]))
        assert next(ArchiveIterator(file)).content_stream().read() == picture(1)


@pytest.mark.parametrize("options", [{"format": "cdxj"}, {"per": "year"}])
def test_a_folder_has_no_captures(tmp_path, tiny_encoder, options):
    (project := Project(tmp_path / "work")).add(
        write_tree(tmp_path / "photos", {"a.jpg": picture()}), encoder=tiny_encoder
    )
    with pytest.raises(InputError, match="image in"):
        project.export(tmp_path / "out.csv", **options)
    assert not (tmp_path / "out.csv").exists()
