import gzip
import json
import tarfile

import builders as b
import pyarrow as pa
import pytest
from pyarrow import parquet
from scanned import Scanned, sha

from tagweave import InputError
from tagweave.labels.files import read_labels
from tagweave.sources import limits
from tagweave.sources.discovery import discover
from tagweave.sources.reading import read_images

URLS = [f"https://example.org/{number}.jpg" for number in range(3)]
PICTURES = [b.picture(number) for number in range(3)]


def described(result):
    return result.tables["addresses"].select("address", "caption").rows()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_webdataset_as_img2dataset_writes_it(tmp_path, pack):
    members = {}
    for number, url in enumerate(URLS):
        members |= {f"{number:09}.jpg": PICTURES[number], f"._{number:09}.json": b"macOS"}
        members |= {f"{number:09}.json": json.dumps({"url": url}).encode(), f"{number:09}.txt": b"caption %d" % number}
    b.write(tmp_path / "00000.tar", pack(b.tar_bytes(members)))
    parquet.write_table(pa.table({"url": URLS}), tmp_path / "00000.parquet")
    result = Scanned(tmp_path)
    assert result.images == set(zip(URLS, map(sha, PICTURES), strict=True))
    assert described(result) == [(url, f"caption {number}") for number, url in enumerate(URLS)]
    assert (result.pages, result.counts) == ([], {"used": 3, "not a page or image": 6})


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_sample_without_a_url_goes_by_its_key(tmp_path, format):
    key = "é" * 80 + "/a"
    members = {f"{key}.jpg": PICTURES[0], "b.left.jpg": PICTURES[1], "b.right.jpg": PICTURES[2], "b.json": b"[broken"}
    assert Scanned(b.write(tmp_path / "s.tar", b.tar_bytes(members, format))).addresses == [
        "b.left.jpg",
        "b.right.jpg",
        key,
    ]


def test_damage_in_a_tar_costs_only_its_member(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 5000)
    data = b.tar_bytes(
        {"a.jpg": PICTURES[0], "b.jpg": PICTURES[1], "c.jpg": bytes(6000), "d.jpg": PICTURES[2], "e.jpg": PICTURES[0]}
    )
    result = Scanned(b.write(tmp_path / "s.tar", data.replace(b"b.jpg", b"B.jpg").rstrip(b"\0")[:-99]))
    assert (result.addresses, result.reasons) == (
        ["a", "d"],
        ["damaged record", "record too large", "truncated archive"],
    )


def test_parquet_as_img2dataset_writes_it(tmp_path):
    columns = {
        "caption": ["a", "b", None, "d"],
        "url": [URLS[0], "https://example.org/failed", URLS[1], URLS[2]],
        "key": list("0123"),
        "error_message": [None, "HTTP Error 404", None, None],
        "jpg": [PICTURES[0], None, *PICTURES[1:]],
    }
    parquet.write_table(pa.table(columns), tmp_path / "00000.parquet", row_group_size=3)
    parquet.write_table(pa.table({"image": ["a.jpg"], "p_cat": [0.5]}), tmp_path / "tags.parquet")
    result = Scanned(tmp_path)
    assert described(result) == list(zip(URLS, ["a", None, "d"], strict=True))
    assert result.scans["skipped"].rows() == [("https://example.org/failed", "row without an image", "HTTP Error 404")]
    assert list(read_images(result.scans["images"]["location"].reverse())) == PICTURES[::-1]


def test_parquet_as_hugging_face_writes_it(tmp_path):
    images = [{"bytes": PICTURES[0], "path": "a.jpg"}, {"bytes": PICTURES[1], "path": None}]
    parquet.write_table(pa.table({"photo": images, "text": ["a", "b"]}), path := tmp_path / "train.parquet")
    assert described(Scanned(path)) == [(f"{path}#1", "b"), ("a.jpg", "a")]


def test_a_damaged_parquet_file_is_listed(tmp_path):
    assert Scanned(b.write(tmp_path / "a.parquet", b"PAR1" + bytes(99))).reasons == ["damaged archive"]


def test_one_stored_value_repeated_in_every_row_is_a_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BOMB_BYTES", 1 << 20)
    parquet.write_table(pa.table({"jpg": [PICTURES[0] + bytes(50_000)] * 500}), path := tmp_path / "a.parquet")
    assert Scanned(path).reasons == ["decompression bomb"]


def test_a_column_that_makes_arrow_abort_costs_only_its_file(tmp_path):
    path = tmp_path / "a.parquet"
    parquet.write_table(pa.table({"jpg": PICTURES[:1], "url": URLS[:1], "labels": [["a"]]}), path)
    path.write_bytes(path.read_bytes().replace(b"%\x02\x18\x07element", b"%\x09\x18\x07element"))
    assert Scanned(path).addresses == URLS[:1]
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read_labels(path.rename(tmp_path / "labels.pq"))


def test_a_table_of_paths_with_any_byte_damaged_is_read_or_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(PICTURES[0])
    table = pa.table({"path": ["a.png", "gone"], "text": ["c", None]})
    parquet.write_table(table, path := tmp_path / "a.parquet", store_schema=False, write_statistics=False)
    whole, outcomes = path.read_bytes(), set()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            outcomes.add(len(discover(str(path))) > 0)
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize("text", [b"heron", b"element"], ids=["a label", "the name of an inner field"])
def test_a_shard_with_text_that_is_no_utf8_is_refused(tmp_path, text):
    table = pa.table({"jpg": PICTURES[:1], "labels": [["heron"]]})
    parquet.write_table(table, path := tmp_path / "a.parquet", compression="none")
    path.write_bytes(path.read_bytes().replace(text, text[:-1] + b"\xff"))
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read_labels(path)


def test_a_row_group_that_claims_billions_of_rows_reserves_no_memory_for_them(tmp_path):
    table = pa.table({"jpg": PICTURES[:1] * 37, "label": [1] * 37})
    parquet.write_table(table, path := tmp_path / "a.parquet", write_statistics=False)
    content = path.read_bytes()
    before, _, after = content[:-8].rpartition(b"\x16" + bytes([2 * 37]))  # Thrift's form of the count.
    footer_length = int.from_bytes(content[-8:-4], "little") + 5
    path.write_bytes(before + b"\x16\xfe\xd9\xf7\xe9\x98\x04" + after + footer_length.to_bytes(4, "little") + b"PAR1")
    assert parquet.read_metadata(path).row_group(0).num_rows > 10**10
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read_labels(path)
    assert pa.default_memory_pool().max_memory() < 2 << 30
