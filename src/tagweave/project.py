"""`Project` joins the steps. Each method imports its step when called, so that quick ones stay quick."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from tagweave import progress
from tagweave.files import local_path
from tagweave.ingest.opening import open_workspace
from tagweave.scoring.settings import FitRequest, Groups, Names
from tagweave.steps.status import read_status, skipped_items
from tagweave.workspace.fits import SIGNALS, Fit
from tagweave.workspace.store import Workspace

if TYPE_CHECKING:
    from tagweave.outputs.overwrites import Kind
    from tagweave.workspace.verdicts.importing import LabelImport

DEFAULT_WORKSPACE = "tagweave-workspace"

PathLike = str | os.PathLike[str]
Sources = PathLike | Sequence[PathLike]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _step(
    method: Callable[Concatenate["Project", Arguments], Result],
) -> Callable[Concatenate["Project", Arguments], Result]:
    @wraps(method)
    def with_progress(project: "Project", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with progress.shown(project.verbose):
            return method(project, *args, **kwargs)

    return with_progress


class Project:
    """A workspace, and the steps that fill it. The methods mirror the commands of the same names.

    Wrong input raises `InputError`. With `verbose`, progress and remarks go to stderr.

    >>> project = Project("work")
    >>> project.add("site.warc.gz")
    >>> project.label("train.csv")
    >>> project.fit()
    >>> project.export("tags.csv")
    """

    def __init__(self, workspace: PathLike = DEFAULT_WORKSPACE, *, verbose: bool = True) -> None:
        self.path = local_path(workspace)
        self.verbose = verbose
        self._is_temporary = False

    @classmethod
    @contextmanager
    def temporary(cls, *, verbose: bool = True) -> Iterator["Project"]:
        """A project that is deleted afterwards. Only its vectors stay, in the cache, for later runs."""
        with tempfile.TemporaryDirectory(prefix="tagweave-") as folder:
            project = cls(folder, verbose=verbose)
            project._is_temporary = True
            yield project

    @_step
    def add(
        self,
        *sources: Sources,
        min_size: int | None = None,
        encoder: PathLike | None = None,
        full_precision: bool = False,
        ray: str | None = None,
    ) -> dict[str, Any]:
        """Scan and embed what is new in `sources`, or in all earlier sources if none is given. Returns the counts."""
        return self._adder(sources, ray, min_size, encoder, full_precision)()[0].manifest.summary

    @_step
    def remove(self, *sources: Sources) -> None:
        """Take sources out of the workspace. Their files, vectors and verdicts stay."""
        from tagweave.steps.remove import remove_sources

        remove_sources(open_workspace(self.path, heal=False), _flat(sources))

    @_step
    def label(self, file: PathLike, *, partial: bool = False) -> "LabelImport":
        """Import a label file, or what has changed in it. With `partial`, labels that a row omits are unknown."""
        from tagweave.labels.files import read_labels
        from tagweave.steps.label import import_labels

        return import_labels(self._open(), path := local_path(file), read_labels(path, partial))

    @_step
    def rename(self, old: str, new: str) -> None:
        """Rename a label. If `new` exists, the two become one."""
        from tagweave.workspace.verdicts.relabelling import rename_label

        rename_label(self._open(), old, new)

    @_step
    def forget(self, *, label: str | None = None, file: PathLike | None = None) -> None:
        """Drop a label with all its verdicts, or all the verdicts that came from a label file."""
        from tagweave.steps.forget import forget

        forget(self._open(), label, _path(file))

    @_step
    def fit(
        self,
        names: Names | None = None,
        *,
        one_of: Groups | None = None,
        use: str | Sequence[str] = SIGNALS,
        precision: float | str | None = None,
        save: PathLike | None = None,
        max_nodes: int | None = None,
        ray: str | None = None,
    ) -> Fit:
        """Score every image for each label that has verdicts or a name.

        `names`, the `one_of` groups and `precision` stay for later fits.
        """
        from tagweave.steps.fit import announce, fit

        request = FitRequest.checked(names, use, precision, max_nodes, one_of)
        self._refuse_to_replace({"model": save}, inputs=[_names_file(names)])
        workspace = self._open()
        return announce(workspace, fit(workspace, request, _path(save), ray))

    @_step
    def export(
        self,
        output: PathLike | None = None,
        *,
        format: str | None = None,
        per: str = "image",
        rank: str | None = None,
        vectors: bool = False,
        short_sidecar_names: bool = False,
        rescan: bool = True,
        verdicts: bool = False,
    ) -> None:
        """Write tags to `output`, or to stdout. Changed sources are read again, and a stale fit is redone, first.

        With `verdicts`, write the user's own verdicts instead, as a file for `label`.
        """
        from tagweave.scoring.refitting import current_fit
        from tagweave.steps.export import Export, export, export_verdicts

        wanted = Export.checked(_output(output), format, per, rank, vectors, short_sidecar_names)
        workspace = self._open()
        self._refuse_to_replace({"table": wanted.table})
        if verdicts:
            export_verdicts(workspace, wanted)
        else:
            export(workspace, current_fit(workspace, rescan, optional=vectors), wanted)

    @_step
    def tag(
        self,
        /,
        *sources: Sources,
        output: PathLike | None = None,
        labels: PathLike | None = None,
        partial: bool = False,
        names: Names | None = None,
        one_of: Groups | None = None,
        use: str | Sequence[str] = SIGNALS,
        precision: float | str | None = None,
        save: PathLike | None = None,
        max_nodes: int | None = None,
        ray: str | None = None,
        format: str | None = None,
        per: str = "image",
        rank: str | None = None,
        vectors: bool = False,
        short_sidecar_names: bool = False,
        **add_options: Any,
    ) -> None:
        """Add, label, fit and export, with the options of each. The input is checked before the long work."""
        from tagweave.steps.export import Export
        from tagweave.steps.tag import tag

        wanted = Export.checked(_output(output), format, per, rank, vectors, short_sidecar_names)
        inputs = [labels, _names_file(names), add_options.get("encoder")]
        self._refuse_to_replace({"table": wanted.table, "model": save}, sources, inputs)
        request = FitRequest.checked(names, use, precision, max_nodes, one_of)
        add = self._adder(sources, ray, **add_options)
        tag(self.path, add, _path(labels), partial, request, _path(save), ray, wanted)

    @_step
    def predict(
        self,
        /,
        model: PathLike,
        *sources: Sources,
        output: PathLike | None = None,
        min_size: int | None = None,
        ray: str | None = None,
        **export_options: Any,
    ) -> None:
        """Add `sources` and tag the workspace with a model from `fit(save=...)`. The workspace's own fit stays."""
        from tagweave.scoring.model import read_model
        from tagweave.steps.export import Export
        from tagweave.steps.predict import predict

        wanted, loaded = Export.checked(_output(output), **export_options), read_model(local_path(model))
        self._refuse_to_replace({"table": wanted.table}, sources, [model])
        predict(self.path, loaded, _flat(sources), min_size, ray, self._is_temporary, wanted)

    @_step
    def evaluate(
        self, truth: PathLike | None = None, *, partial: bool = False, report: PathLike | None = None
    ) -> dict[str, Any]:
        """Measure the fit against a `truth` label file, or by cross-validation. `report` is an HTML file to write."""
        from tagweave.steps.evaluate import evaluate

        self._refuse_to_replace({"report": report}, inputs=[truth])
        return evaluate(self._open(), _path(truth or None), _path(report or None), partial)

    def status(self) -> dict[str, Any]:
        return read_status(open_workspace(self.path, heal=False))

    def skipped(self) -> Iterator[dict[str, str]]:
        """The address, reason and detail of each item that was left out."""
        return skipped_items(self._open())

    @_step
    def inspect(self, *addresses: str) -> Iterator[dict[str, Any]]:
        """Size, pages, words and the reasons for the scores of the images named, or of all."""
        from tagweave.steps.inspect import inspect_images

        return inspect_images(self._open(), addresses)

    def missing(self) -> list[str]:
        """The URLs of images that pages show and no source holds."""
        return self._open().catalog.missing.collect()["url"].to_list()

    def _adder(
        self,
        sources: Sequence[Sources],
        ray: str | None,
        min_size: int | None = None,
        encoder: PathLike | None = None,
        full_precision: bool = False,
    ) -> Callable[[], tuple[Workspace, set[str]]]:
        from tagweave.steps.add import add, choose_encoder

        choice = partial(choose_encoder, encoder, full_precision)
        return partial(add, self.path, _flat(sources), min_size, choice, ray, self._is_temporary)

    def _refuse_to_replace(
        self,
        outputs: dict["Kind", PathLike | None],
        sources: Sequence[Sources] = (),
        inputs: Sequence[PathLike | None] = (),
    ) -> None:
        if any(outputs.values()):
            from tagweave.outputs.overwrites import refuse_to_replace

            refuse_to_replace(outputs, self.path, _flat(sources), inputs)

    def _open(self) -> Workspace:
        return open_workspace(self.path)


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else local_path(name)


def _flat(sources: Sequence[Sources]) -> list[str]:
    groups = ([source] if isinstance(source, str | os.PathLike) else source for source in sources)
    return [os.fspath(source) for group in groups for source in group]


def _names_file(names: Names | None) -> PathLike | None:
    return names if isinstance(names, str | Path) and os.path.isfile(names) else None  # noqa: PTH113


def _output(output: PathLike | None) -> Path | None:
    return None if output == "-" else _path(output)
