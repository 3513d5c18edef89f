"""Label files, label names, name matching and XMP merging. The first byte picks the parser."""

import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import xlsxwriter
from builders import write

from tagweave.errors import InputError, ItemError
from tagweave.labels.files import read_labels
from tagweave.labels.files.matching import match_images, match_pages
from tagweave.labels.names import read_names
from tagweave.labels.xmp.keywords import Keywords, keyed
from tagweave.outputs.sidecar_tags import Labels, SidecarTags, set_tags
from tagweave.sources.metadata.packet import Packet

WORDS = [b"image", b"labels", b"value", b"page", b"host", b"-1", b"yes", b"|", b'"', b"\t", b".jpg", b"null", b"Total"]
_KINDS = ["csv", "json", "xml", "xmp", "xlsx", "parquet", "names", "match", "yaml"]
_ADDRESSES = pl.DataFrame(
    {"address": ["p/a.jpg", "https://a.org/b%20c.png?x=1"], "sha256": ["1", "2"], "path": ["/h/p/a.jpg", None]}
)


def seeds():
    table = pl.DataFrame({"image": ["a.jpg", "b.jpg"], "cat": [1, 0]})
    table.write_parquet(parquet := io.BytesIO(), compression="uncompressed")
    with xlsxwriter.Workbook(workbook := io.BytesIO(), {"in_memory": True}) as book:
        table.write_excel(book)
    packet = Packet()
    set_tags(packet, SidecarTags(keyed(["cat", "dog"])), Labels([]))
    coco = {
        "images": [{"id": 1, "file_name": "a"}],
        "categories": [{"id": 2, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 2}],
    }
    samples = [
        ("csv", b'Title\nimage,labels\na.jpg,cat|dog\nb.jpg,"cat, owl"\n'),
        ("csv", b"host;label;value\na.org;cat;yes\n"),
        ("csv", b"page\tcat\tdog\na\t1\t-1\nb\t\t0\n"),
        ("json", b'{"image": "a", "labels": ["cat"]}\n{"image": 2, "labels": null}'),
        ("json", json.dumps(coco).encode()),
        ("xml", b"<annotation><object><name>cat</name><difficult>1</difficult></object></annotation>"),
        ("xmp", packet.to_bytes().replace(b"cat", b"a/b|c", 3)),
        ("csv", b"# Hosts\n0.0.0.0 a.org\nb.org"),
        ("xml", b'<annotations><image name="a"><tag label="cat"/></image></annotations>'),
        ("json", b'[{"data": {"image": "a"}, "annotations": [{"result": [{"value": {"choices": ["cat"]}}]}]}]'),
        ("yaml", b"names: [cat, dog]\n#1 .5 .5 .1 .1"),
        ("xlsx", workbook.getvalue()),
        ("parquet", parquet.getvalue()),
        ("names", b'dog="a dog, running",cat'),
        ("match", b"C:\\p\\A.jpg\nhttp://a.org/b c.png\n0012"),
    ]
    return [bytes([_KINDS.index(kind)]) + sample for kind, sample in samples]


def check(data):
    kind, content = _KINDS[data[0] % len(_KINDS) if data else 0], data[1:]
    text = content.decode(errors="replace")
    if kind == "match":
        names = pl.Series([name.lstrip("/") for name in text.split("\n")])  # An absolute path would be opened.
        for found in (match_images(names, _ADDRESSES), match_pages(names, _ADDRESSES)):
            assert found.height == names.n_unique()
            assert (found[:, 1].is_null() != found["problem"].is_null()).all()
    elif kind == "names":
        with suppress(InputError):
            assert all(read_names(f"a,{text}"))
    else:
        with tempfile.TemporaryDirectory() as folder, suppress(InputError):
            (path := Path(folder, f"labels.{kind}")).write_bytes(content)
            write(Path(folder, "labels/a.txt"), content.rpartition(b"#")[2])
            file = read_labels(path)
            assert set(file.verdicts["label"].drop_nulls()) <= set(file.labels)
            assert not file.verdicts["name"].has_nulls()
    if kind == "xmp":
        _check_merge(content)


def _check_merge(content):
    try:
        packet = Packet(content)
    except ItemError:
        return
    before = set(Keywords(packet).users)
    set_tags(packet, SidecarTags(keyed(["owl"])), Labels(["owl", "dog"]))
    after = set(Keywords(Packet(packet.to_bytes())).users)
    assert after >= before
    assert "owl" in before or "owl" not in after
