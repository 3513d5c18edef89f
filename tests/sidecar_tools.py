"""Writes sidecars as tagweave and other programs do, and reads them back with exiftool."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tagweave.labels.files import read_labels
from tagweave.outputs.sidecars import write_sidecars

LABELS = ["dog", "cat", "AC/DC", "R&D <猫>"]
EDITED = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><!-- a remark -->
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
    xmlns:own="http://example.org/own/" xmp:Rating="4" crs:Exposure2012="+0.35">
   <dc:title><rdf:Alt><rdf:li xml:lang="x-default">Tea &amp; cake</rdf:li>
    <rdf:li xml:lang="de">Süß</rdf:li></rdf:Alt></dc:title>
   <dc:subject><rdf:Bag><rdf:li>Cat</rdf:li><rdf:li>Paris</rdf:li></rdf:Bag></dc:subject>
   <lr:hierarchicalSubject><rdf:Bag><rdf:li>Places|Paris</rdf:li></rdf:Bag></lr:hierarchicalSubject>
   <own:Thing rdf:parseType="Resource"><own:Part>1</own:Part></own:Thing>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        assert not os.environ.get("CI"), "CI must install exiftool"
        pytest.skip("needs exiftool")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def fields(path):
    return json.loads(exiftool("-json", "-struct", "-XMP:all", "-Warning", path))[0]


def edit(path, *changes):
    """Save the file as a program built on ExifTool does."""
    exiftool("-overwrite_original", *changes, path)


def export(folder, *rows, labels=LABELS, confirmed=None, confirmed_at=None, **options):
    rows = [(str(row[0]), str(row[1]) if row[1] else None, row[2]) for row in rows]
    table = pl.DataFrame(rows, {"address": pl.String, "path": pl.String, "tags": pl.List(pl.String)}, orient="row")
    for name, values in ("confirmed", confirmed), ("confirmed_at", confirmed_at):
        if values is not None:
            table = table.with_columns(pl.Series(name, [values] * len(rows), pl.List(pl.String)))
    return write_sidecars(table, labels, folder, **options)


def said(path, partial=False):
    """By file name and label: the verdicts that are read, with the noes that are implied."""
    file = read_labels(path, partial)
    rows = [(Path(name).name, label, value) for name, label, value, *_ in file.verdicts.rows()]
    implied = {(name, label): False for name, _, _ in rows for label in file.labels if file.complete}
    verdicts = implied | {(name, label): value for name, label, value in rows}
    return {key: value for key, value in verdicts.items() if value is not None}


def packet(flat=None, lightroom=None, digikam=None, written=None, more=""):
    """With `written`, a sidecar as tagweave 0.1.0 wrote it."""
    lists = {"dc:subject": flat, "lr:hierarchicalSubject": lightroom, "digiKam:TagsList": digikam}
    body = "".join(
        f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"
        for name, items in (lists | {"tagweave:Written": written}).items()
        if items is not None
    )
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
 xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:tagweave="urn:tagweave:xmp:1.0/">{body}{more}
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
