import csv
import io

import polars as pl
import pytest

from tagweave import InputError
from tagweave.outputs.request import Export
from tagweave.outputs.tables import write_table


def as_csv(tmp_path, **columns):
    write_table([pl.DataFrame(columns)], tmp_path / "out.csv", "csv")
    return (tmp_path / "out.csv").read_bytes().decode()


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t", " ="])
def test_text_cannot_become_a_formula(tmp_path, start):
    text = as_csv(tmp_path, image=[f"{start}1+1"], tags=[[f"{start}2", "b"]], offset=[-1])
    assert list(csv.reader(io.StringIO(text)))[1] == [f"'{start}1+1", f"'{start}2|b", "-1"]


def test_a_reader_that_splits_on_semicolons_finds_no_formula(tmp_path):
    text = as_csv(tmp_path, image=["https://a.example/x;=1+1"], sha256=["ab"])
    assert [len(row) for row in csv.reader(io.StringIO(text), delimiter=";")] == [1, 1]


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    def parts():
        yield pl.DataFrame({"image": ["b"]})
        raise OSError("disk full")

    before = as_csv(tmp_path, image=["a"])
    with pytest.raises(OSError, match="disk full"):
        write_table(parts(), tmp_path / "out.csv", "csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]


def test_text_shows_control_characters_as_escapes(tmp_path):
    write_table([pl.DataFrame({"image": ["a\x1b[2J\n"], "tags": [["cat"]], "p_cat": [0.9]})], tmp_path / "t", "text")
    assert (tmp_path / "t").read_text() == "a\\x1b[2J\\n  cat 90%\n"


def test_the_format_follows_the_name(tmp_path):
    assert Export.checked(tmp_path / "A.CSV").format == "csv"
    for name, cause in ("a.xlsx", "cannot tell the format"), ("", "is a folder"):
        with pytest.raises(InputError, match=cause):
            Export.checked(tmp_path / name)
