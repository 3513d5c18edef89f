import gzip
import io
import random
import struct
import zipfile

import builders as b
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scanned import Scanned, sha
from warcio import ArchiveIterator, StatusAndHeaders, WARCWriter

from tagweave.sources import limits
from tagweave.sources.archives.compression import zstd
from tagweave.sources.archives.records import WARC, Record, read_record, read_records
from tagweave.sources.archives.stream import Stream

URLS = [f"https://example.org/{number}.jpg" for number in range(5)]
IMAGES = {(url, sha(b.picture(number))) for number, url in enumerate(URLS)}
RECORDS = [b.response(url, b.picture(number)) for number, url in enumerate(URLS)]
ARC_RECORDS = b.arc_records((url, b.http(b.picture(number))) for number, url in enumerate(URLS))


def with_dictionary(records, pack=bytes):
    samples = [b.response(f"https://example.org/{number}", b.html(str(number))) for number in range(100)]
    dictionary = zstd.train_dict(samples, 1000)
    stored = pack(dictionary.dict_content)
    frames = (zstd.compress(record, zstd_dict=dictionary) for record in records)
    return struct.pack("<II", 0x184D2A5D, len(stored)) + stored + b"".join(frames)


def package(members, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in {"datapackage.json": b"{}", **members}.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def blocks(data, size):
    return b.gzip_each(data[at : at + size] for at in range(0, len(data), size))


PACKINGS = {
    "plain": b"".join,
    "gzip": b.gzip_each,
    "gzipped whole": lambda records: gzip.compress(b"".join(records)),
    "gzip blocks": lambda records: blocks(b"".join(records), 300),
    "gzip padded with zeros": lambda records: b.gzip_each(records) + bytes(5000),
    "zstd": lambda records: b"".join(map(zstd.compress, records)),
    "zstd dictionary": with_dictionary,
    "zstd compressed dictionary": lambda records: with_dictionary(records, zstd.compress),
    "wacz": lambda records: package(
        {"archive/a.warc.gz": b.gzip_each(records[:2]), "archive/b.warc": b"".join(records[2:])}
    ),
    "wacz deflated": lambda records: package({"archive/a.warc.gz": b.gzip_each(records)}, zipfile.ZIP_DEFLATED),
}


def scan_bytes(folder, data):
    return Scanned(b.write(folder / "archive", data))


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_gives_the_same_images(tmp_path, packing):
    result = scan_bytes(tmp_path, PACKINGS[packing](RECORDS))
    assert (result.images, result.counts) == (IMAGES, {"used": 5})


@pytest.mark.parametrize("packing", ["plain", "gzip"])
def test_arc(tmp_path, packing):
    result = scan_bytes(tmp_path, PACKINGS[packing](ARC_RECORDS))
    assert (result.images, result.counts) == (IMAGES, {"used": 5, "not a page or image": 1})
    assert set(result.tables["addresses"]["captured"]) == {"2004-05-01T12:00:00Z"}


@pytest.mark.parametrize("gzipped", [False, True])
def test_warcio_and_we_agree_on_its_files_and_offsets(tmp_path, gzipped):
    buffer = io.BytesIO()
    writer = WARCWriter(buffer, gzip=gzipped)
    for number, url in enumerate(URLS):
        headers = StatusAndHeaders("200 OK", [("Content-Type", "image/jpeg")], "HTTP/1.1")
        writer.write_record(
            writer.create_warc_record(url, "response", io.BytesIO(b.picture(number)), http_headers=headers)
        )
    result = scan_bytes(tmp_path, buffer.getvalue())
    assert result.images == IMAGES
    for url, offset in result.tables["addresses"].select("address", "offset").rows():
        buffer.seek(offset)
        assert next(ArchiveIterator(buffer)).rec_headers["WARC-Target-URI"] == url


def test_a_file_gzipped_whole_has_no_offsets_to_give(tmp_path):
    result = scan_bytes(tmp_path, PACKINGS["gzipped whole"](RECORDS))
    assert result.tables["addresses"]["offset"].to_list() == [0, None, None, None, None]


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


def with_length(record, change):
    length = record.split(b"Content-Length: ")[1].split(b"\r")[0]
    return record.replace(b"Content-Length: " + length, b"Content-Length: %d" % (int(length) + change), 1)


def gzipped(record):
    return b.gzip_each([record])


def checksummed(record):
    return zstd.compress(record, options={zstd.CompressionParameter.checksum_flag: 1})


DAMAGE = {
    "flipped bit in gzip": (gzipped, lambda record: flip(gzipped(record), 300)),
    "wrong gzip checksum": (gzipped, lambda record: flip(gzipped(record), len(gzipped(record)) - 6)),
    "cut gzip member": (gzipped, lambda record: gzipped(record)[:300]),
    "flipped bit in zstd": (checksummed, lambda record: flip(checksummed(record), 300)),
    "cut block": (bytes, lambda record: record[:600]),
    "cut header": (bytes, lambda record: record[:60]),
    "no length": (bytes, lambda record: record.replace(b"Content-Length", b"Content-Lxngth")),
    "absurd length": (bytes, lambda record: with_length(record, 10**12)),
    "absurd length in gzip": (gzipped, lambda record: gzipped(with_length(record, 10**12))),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("victim", [0, 2])
def test_damage_costs_only_its_own_record(tmp_path, damage, victim):
    pack, spoil = DAMAGE[damage]
    result = scan_bytes(
        tmp_path, b"".join((spoil if n == victim else pack)(record) for n, record in enumerate(RECORDS))
    )
    assert result.addresses == URLS[:victim] + URLS[victim + 1 :]
    assert (result.reasons, result.counts) == (["damaged record"], {"used": 4, "skipped": 1})


def test_damage_in_a_plain_arc_costs_only_its_own_record(tmp_path):
    result = scan_bytes(tmp_path, b"".join([*ARC_RECORDS[:2], ARC_RECORDS[2][:300] + b"\n", *ARC_RECORDS[3:]]))
    assert result.skipped == [(URLS[1], "damaged record")]
    assert len(result.images) == 4


@pytest.mark.parametrize("packing", ["plain", "gzip"])
@pytest.mark.parametrize("change", [-7, -2, 2, 4, 7])
def test_a_miscounted_length_loses_nothing(tmp_path, packing, change):
    result = scan_bytes(tmp_path, PACKINGS[packing]([with_length(record, change) for record in RECORDS]))
    assert (result.images, result.skipped) == (IMAGES, [])


@pytest.mark.parametrize("packing", ["plain", "gzip", "gzipped whole", "zstd"])
def test_truncation_is_reported_and_keeps_the_earlier_records(tmp_path, packing):
    result = scan_bytes(tmp_path, PACKINGS[packing](RECORDS)[:-60])
    assert (result.addresses, result.reasons) == (URLS[:4], ["truncated archive"])


def test_header_spellings(tmp_path):
    bracketed = b.response(f"<{URLS[0]}>", b.picture(0))
    header, _, rest = RECORDS[1].partition(b"\r\n\r\n")
    unix = header.replace(b"\r\n", b"\n").replace(b"WARC-T", b"warc-t") + b"\n\n" + rest[:-4] + b"\n\n"
    resource = b.record(URLS[2], b.picture(2), "resource", fields={"Content-Type": "image/jpeg"})
    latin = b.response("https://example.org/\udce9.jpg", b.picture(3))
    assert scan_bytes(tmp_path, bracketed + unix + resource + latin).addresses == [
        "https://example.org/%E9.jpg",
        *URLS[:3],
    ]


def test_a_warc_inside_a_record_is_not_read_as_records(tmp_path):
    result = scan_bytes(tmp_path, b.response("https://example.org/a.warc", RECORDS[1], "application/warc") + RECORDS[0])
    assert (result.addresses, result.counts) == (URLS[:1], {"used": 1, "not a page or image": 1})


@pytest.mark.parametrize("packing", ["plain", "gzip", "gzipped whole"])
def test_an_oversized_record_is_passed_over(tmp_path, monkeypatch, packing):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100_000)
    large = [
        b.response(URLS[0], b.picture() + bytes(900_000)),
        b.response(URLS[0] + ".mp4", bytes(900_000), "video/mp4"),
    ]
    result = scan_bytes(tmp_path, PACKINGS[packing]([*large, RECORDS[1]]))
    assert (result.addresses, result.skipped) == (URLS[1:2], [(URLS[0], "record too large")])


def test_a_compression_bomb_is_abandoned(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BOMB_BYTES", 1 << 20)
    bomb = gzip.compress(b.response(URLS[0], bytes(30 << 20)))
    result = scan_bytes(tmp_path, gzipped(RECORDS[1]) + bomb + gzipped(RECORDS[2]))
    assert (result.addresses, result.skipped) == (URLS[1:3], [(URLS[0], "decompression bomb")])


def test_a_bad_member_of_a_wacz_costs_only_itself(tmp_path):
    result = scan_bytes(tmp_path, package({"archive/a.warc.gz": b"junk", "archive/b.warc": b"".join(RECORDS)}))
    assert (result.images, result.reasons) == (IMAGES, ["damaged archive"])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(st.sampled_from([0, 1, 700, 32_700, 70_000, 600_000]), max_size=5), st.sampled_from(range(3)), st.randoms()
)
def test_records_are_found_again_in_any_order(sizes, packing, rng):
    payloads = [random.Random(size).randbytes(size) for size in sizes]
    file = io.BytesIO(list(PACKINGS.values())[packing]([b.record(URLS[0], payload) for payload in payloads]))
    records = list(read_records(Stream(file), WARC))
    assert [record.block for record in records] == payloads
    stream = Stream(file)
    for record in [*records, *rng.sample(records, len(records))]:
        stream.move_to(record.position)
        assert read_record(stream, WARC) == Record(*record)
