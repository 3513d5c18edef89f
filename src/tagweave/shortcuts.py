"""`tagweave.tag` and `tagweave.load`: the two commonest jobs in Python, each in one call."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from tagweave.files import local_path
from tagweave.project import PathLike, Project, Sources

if TYPE_CHECKING:
    import polars as pl

    from tagweave.scoring.tagger import Tagger


def tag(*sources: Sources, workspace: PathLike | None = None, verbose: bool = True, **options: Any) -> "pl.DataFrame":
    """Tag `sources`, and return the table that `export` would write. The options are those of `Project.tag`.

    If the source is one DataFrame, the result has its rows, order and columns, with the tags beside them.

    >>> tagweave.tag("photos", names="dog,bicycle")
    """
    kept = nullcontext(Project(workspace, verbose=verbose)) if workspace else Project.temporary(verbose=verbose)
    with kept as project:
        return project.tag_table(*sources, **options)


def load(model: PathLike) -> "Tagger":
    """A model from `fit(save=...)`, to `predict` single pictures with."""
    from tagweave.scoring.tagger import Tagger

    return Tagger(local_path(model))
