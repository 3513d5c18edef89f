"""Oversized images, label files and sidecars: each must be refused, or read, within 4 GiB and 10 s of processor time.

python -m benchmarks.oversized_files [NAME...]
"""

import argparse
import base64
import io
import json
import resource
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

from PIL import Image

MIB = 2**20
CAP_BYTES, CAP_SECONDS = 4 * 2**30, 10


def saved(image, format, **options):
    image.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(width, height, *chunks, rows=1):
    """Transparent black, of which the first `rows` rows are there."""
    packer = zlib.compressobj(1)
    pixels = b"".join(packer.compress(bytes(1 + 4 * width)) for _ in range(rows)) + packer.flush()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def jpeg(side=64, extra_scans=0, before=b""):
    data = saved(Image.new("RGB", (64, 64)), "JPEG", progressive=True)
    size = data.index(b"\xff\xc2") + 5
    data = data[:size] + struct.pack(">HH", side, side) + data[size + 4 : -2]
    return data[:2] + before + data[2:] + data[data.rindex(b"\xff\xda") :] * extra_scans + b"\xff\xd9"


def gif(side):
    data = saved(Image.new("P", (8, 8)), "GIF")
    return data[:6] + struct.pack("<HH", side, side) + data[10:]


def icon(image):
    return struct.pack("<HHHBBBBHHII", 0, 1, 1, 0, 0, 0, 0, 1, 32, len(image), 22) + image


def svg(content, prologue=""):
    return f'{prologue}<svg xmlns="http://www.w3.org/2000/svg" width="99" height="99">{content}</svg>'.encode()


def entities(root):
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    return f'<!DOCTYPE {root} [<!ENTITY e0 "0123456789">{levels}]>'


def reused(levels):
    groups = "".join(f'<g id="a{level + 1}">' + f'<use href="#a{level}"/>' * 10 + "</g>" for level in range(levels))
    return f'<rect id="a0" width="9" height="9"/>{groups}'


def workbook(corner=False, padding=0):
    import xlsxwriter

    with xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["image", "labels"])
        sheet.write(*((1_048_575, 16_383) if corner else (1, 0)), "a.jpg")
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as file, file.open("pad", "w") as part:
        for _ in range(padding):
            part.write(bytes(MIB))
    return stream.getvalue()


def parquet(rows, cell):
    import pyarrow as pa
    import pyarrow.parquet as pq

    column = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), rows), [cell])
    table = pa.table({"image": column, "labels": column})
    pq.write_table(
        table, stream := io.BytesIO(), compression="zstd", store_schema=False, dictionary_pagesize_limit=2**30
    )
    return stream.getvalue()


def xmp(keywords):
    items = "".join(f"<r:li>k{number}</r:li>" for number in range(keywords))
    namespaces = 'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:d="http://purl.org/dc/elements/1.1/"'
    return f"<r:RDF {namespaces}><r:Description><d:subject><r:Bag>{items}</r:Bag></d:subject></r:Description></r:RDF>"


HEADER = b"image,labels\n"
IMAGES = {
    "pixels.png": lambda: png(60_000, 60_000),
    "largest-allowed.png": lambda: png(11_300, 11_300, rows=11_300),
    "side.png": lambda: png(50_000_000, 1),
    "chunks.png": lambda: png(1, 1, chunk(b"abCd", b"") * 5_000_000),
    "text.png": lambda: png(1, 1, chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(300 * MIB), 1))),
    "pixels.jpg": lambda: jpeg(65_000),
    "largest-allowed.jpg": lambda: jpeg(16_000),
    "scans.jpg": lambda: jpeg(16_000, 90_000),
    "most-scans-allowed.jpg": lambda: jpeg(16_000, 89),
    "segments.jpg": lambda: jpeg(before=b"\xff\xfe\0\2" * 20_000_000),
    "pixels.gif": lambda: gif(65_000),
    "inside.ico": lambda: icon(png(13_000, 13_000)),
    "entities.svg": lambda: svg("<text>&e10;</text>", entities("svg")),
    "inside.svg": lambda: svg(
        f'<image href="data:image/png;base64,{base64.b64encode(png(60_000, 60_000)).decode()}"/>'
    ),
    "reuse.svg": lambda: svg(reused(12)),
    "nesting.svg": lambda: svg("<g>" * 100_000 + "</g>" * 100_000),
    "elements.svg": lambda: svg("<g/>" * 2_000_000),
}
LABELS = {
    "bytes.csv": lambda: HEADER + b"a" * 300 * MIB,
    "cell.csv": lambda: HEADER + b"a" * 200 * MIB,
    "rows.csv": lambda: HEADER + b"a,b\n" * 50_000_000,
    "columns.csv": lambda: HEADER + b"," * 30_000_000,
    "ragged.csv": lambda: HEADER + b"a,b\n" * 1_000_000 + b"," * 40_000,
    "listed.csv": lambda: HEADER + (b"a," + b"b|" * 50_000 + b"\n") * 2000,
    "labels.csv": lambda: HEADER + b"".join(b"a,%d\n" % number for number in range(1_000_000)),
    "nesting.json": lambda: b"[" * 5_000_000,
    "arrays.json": lambda: b"[" + b"[]," * 100_000_000 + b"[]]",
    "numbers.json": lambda: b"[" + b"1.5," * 120_000_000 + b"1]",
    "keys.jsonl": lambda: "\n".join(json.dumps({"image": "a", f"k{n}": 1}) for n in range(40_000)).encode(),
    "corner.xlsx": lambda: workbook(corner=True),
    "packed.xlsx": lambda: workbook(padding=1000),
    "rows.parquet": lambda: parquet(50_000_000, "a"),
    "cells.parquet": lambda: parquet(10_000, "a" * 5 * MIB),
    "entities.xml": lambda: f"{entities('annotation')}<annotation>&e10;</annotation>".encode(),
    "entities.xmp": lambda: f"{entities('a')}<a>&e10;</a>".encode(),
    "keywords.xmp": lambda: xmp(1_000_000).encode(),
}
QUICK = ["pixels.png", "entities.svg", "corner.xlsx"]


def read(path):
    """Runs in the child process."""
    from tagweave.errors import InputError, ItemError
    from tagweave.labels.files import read_labels
    from tagweave.sources.pictures import decode, probe

    try:
        if path.name in LABELS:
            print(f"read {read_labels(path).verdicts.height:,} verdicts")
        else:
            data = path.read_bytes()
            print(f"read {probe(data)} as {decode(data, 224).size}")
    except (InputError, ItemError) as error:
        print(f"refused: {str(error).removeprefix(f'{path}: ')[:90]}")


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    if args.read:
        return read(args.read)
    cases, failed = IMAGES | LABELS, []
    for name in args.names or (QUICK if args.quick else cases):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, name)).write_bytes(cases[name]())
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [sys.executable, "-m", "benchmarks.oversized_files", "--read", path]
            done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped, check=False)
        took = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        failed += [name] if done.returncode else []
        print(
            f"{name}: {took:.1f} s, {done.stdout.strip() or f'FAILED {done.returncode} {done.stderr[-200:]}'}",
            flush=True,
        )
    if failed:
        raise SystemExit(f"Beyond the caps: {', '.join(failed)}")


if __name__ == "__main__":
    main()
