import polars as pl
from formats.test_released_formats import expected  # noqa: F401

from tagweave import Project


def test_verdicts_of_format_1_stay_when_their_rows_match_nothing_for_now(expected):  # noqa: F811
    def verdicts():
        project.export("verdicts.csv", verdicts=True)
        return pl.read_csv("verdicts.csv").drop("image")

    (project := Project()).remove("photos")
    before = verdicts()
    assert project.label("train.csv").unmatched
    assert verdicts().equals(before)
