"""What is new in a label file since it was last imported. The rest keeps its age, so later corrections stand."""

import polars as pl

from tagweave.labels.statements import CELL, STRENGTH


def changes(earlier: pl.DataFrame, present: pl.DataFrame, unplaced: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """The verdicts to add, and the ids of those to withdraw.

    `earlier` are the file's stored verdicts, on labels that it still has. `unplaced` are the names in it that match
    nothing now, perhaps because a source is away: what it said of those stays.
    """
    if earlier.is_empty():
        return present, earlier["id"]
    earlier, present = (rows.with_columns(strength=STRENGTH.max().over(CELL)) for rows in (earlier, present))
    same = [*CELL, "strength"]
    added = present.join(earlier, on=same, how="anti", nulls_equal=True, maintain_order="left")
    gone = earlier.join(present, on=same, how="anti", nulls_equal=True)
    gone = gone.filter(~pl.col("name").is_in(unplaced.implode()).fill_null(False))

    # A label that left a subject's list is a no: a new one if it was a yes, and the same one if it was a no already.
    lists = present.filter(pl.col("label").is_null()).drop("label", "value", "strength")
    unlisted = gone.drop_nulls("label").join(present, on=CELL, how="anti").select("id", *same, "value")
    unlisted = unlisted.join(lists, on=["kind", "subject"])
    noes = unlisted.filter("value").unique(CELL).with_columns(value=False).sort(CELL)
    still_no = unlisted.filter(strength=0)
    columns = [name for name in present.columns if name != "strength"]
    return pl.concat([added.select(columns), noes.select(columns)]), gone.join(still_no, on="id", how="anti")["id"]
