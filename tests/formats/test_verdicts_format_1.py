import sqlite3
from contextlib import closing

import polars as pl

from tagweave.workspace.manifest import Manifest, Source
from tagweave.workspace.verdicts.log import VerdictStore

TABLES = """
CREATE TABLE actions (id, file, labels, audit, time);
CREATE TABLE verdicts (action, kind, subject, label, value, content_id);
CREATE TABLE names (label, description);
CREATE TABLE thresholds (label, threshold);
CREATE TABLE revision (id, number);
INSERT INTO revision VALUES (0, 1);
INSERT INTO actions VALUES (1, NULL, '["cat"]', 0, '2026-01-01 00:00:00');
PRAGMA user_version = 1;
"""


def test_page_verdicts_lose_the_logins_of_sources(tmp_path):
    source, crawled = "s3://KEY:hunter2@bucket/photos", "ftp://anonymous@zoo.example/a.html?page=2"
    pages = [f"{source}/trip", "s3://KEY:hunter2@removed/photos", crawled]
    with closing(sqlite3.connect(tmp_path / "verdicts.sqlite")) as database, database:
        database.executescript(TABLES)
        database.executemany("INSERT INTO verdicts VALUES (1, 'page', ?, 'cat', 1, NULL)", zip(pages))
    (catalog := tmp_path / "catalogs/a").mkdir(parents=True)
    pl.DataFrame({"address": [pages[0], crawled]}).write_parquet(catalog / "pages.parquet")
    former = Manifest(sources={source: Source(source, "/", 32)}, catalog="a", home=str(tmp_path))
    store = VerdictStore(tmp_path / "verdicts.sqlite", former)
    assert store.judged_pages() == {"s3://bucket/photos/trip", "s3://removed/photos", crawled}
    assert b"hunter2" not in store.path.read_bytes()
