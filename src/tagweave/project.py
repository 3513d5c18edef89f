"""`Project` joins the steps. Each method imports its step when called, so that quick ones stay quick."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

from tagweave import progress
from tagweave.files import local_path
from tagweave.ingest.opening import existing_workspace, open_workspace
from tagweave.scoring.settings import FitRequest, Groups, Names, checked_nodes
from tagweave.steps.status import read_status, skipped_items
from tagweave.workspace.fits import SIGNALS, Fit
from tagweave.workspace.store import Workspace

if TYPE_CHECKING:
    import polars as pl

    from tagweave.outputs.overwrites import Kind
    from tagweave.outputs.request import Export
    from tagweave.workspace.verdicts.importing import LabelImport

DEFAULT_WORKSPACE = "tagweave-workspace"

PathLike = str | os.PathLike[str]


class Frame(Protocol):
    """A table of pandas, Polars, Arrow or Hugging Face's `datasets`."""

    @property
    def shape(self) -> tuple[int, int]: ...


Sources = PathLike | Frame | Sequence[PathLike]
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
        vector_column: str | None = None,
        ray: str | None = None,
    ) -> dict[str, Any]:
        """Scan and embed what is new in `sources`, or in all earlier sources if none is given. Returns the counts.

        A source may be a DataFrame of paths, bytes or PIL images, with captions.
        """
        add = self._adder(sources, ray, min_size, encoder, full_precision, vector_column, may_wait=True)
        return add()[0].manifest.counts

    @_step
    def remove(self, *sources: Sources) -> None:
        """Take sources out of the workspace. Their files, vectors and verdicts stay."""
        from tagweave.steps.remove import remove_sources

        remove_sources(open_workspace(self.path, heal=False), self._arguments(sources))

    @_step
    def label(self, file: PathLike | Frame, *, partial: bool = False) -> "LabelImport":
        """Import what is new in a label file or DataFrame. With `partial`, labels that a row omits are unknown."""
        from tagweave.labels.files import read_labels
        from tagweave.steps.label import import_labels

        return import_labels(self._open(), path := self._label_file(file), read_labels(path, partial))

    @_step
    def rename(self, old: str, new: str) -> None:
        """Rename a label. If `new` exists, the two become one."""
        from tagweave.workspace.verdicts.relabelling import rename_label

        rename_label(self._open(), old, new)

    @_step
    def forget(self, *, label: str | None = None, file: PathLike | Frame | None = None) -> None:
        """Drop a label with all its verdicts, or all the verdicts that came from a label file."""
        from tagweave.steps.forget import forget

        forget(self._open(), label, None if file is None else self._label_file(file))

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
        /,
        output: PathLike | None = None,
        *,
        format: str | None = None,
        rescan: bool = True,
        verdicts: bool = False,
        ray: str | None = None,
        **options: Any,
    ) -> None:
        """Write tags to `output`, or to stdout. Changed sources are read again, and a stale fit is redone, first.

        The options are those of `table`, and `short_sidecar_names`. With `verdicts`, write the user's own verdicts
        instead, as a file for `label`.
        """
        from tagweave.outputs.request import Export
        from tagweave.scoring.refitting import current_fit
        from tagweave.steps.export import export, export_verdicts

        wanted, workspace = Export.checked(output, format, **options), self._open()
        self._refuse_to_replace(_replaced_by(wanted))
        if verdicts:
            export_verdicts(workspace, wanted)
        else:
            export(workspace, current_fit(workspace, rescan, not wanted.needs_labels, ray), wanted, ray=ray)

    @_step
    def table(
        self,
        per: str = "image",
        *,
        tagged: str | Sequence[str] = (),
        where: str | None = None,
        top: int | None = None,
        unique: bool = False,
        changed: bool = False,
        rank: str | None = None,
        vectors: bool = False,
        rescan: bool = True,
    ) -> "pl.DataFrame":
        """What `export` would write."""
        from tagweave.outputs.request import Export
        from tagweave.scoring.refitting import current_fit
        from tagweave.steps.export import table

        wanted = Export.in_memory(
            per=per, tagged=tagged, where=where, top=top, unique=unique, changed=changed, rank=rank, vectors=vectors
        )
        return table(workspace := self._open(), current_fit(workspace, rescan, per not in ("page", "host")), wanted)

    @_step
    def tag(self, /, *sources: Sources, **options: Any) -> None:
        """Add, label, fit and export, with the options of each, and `labels` for the file. Input is checked first."""
        from tagweave.outputs.request import Export
        from tagweave.steps.export import export

        wanted = Export.checked(**_taken(options, Export.checked))
        export(*self._add_and_fit(sources, wanted, **options), wanted, ray=options.get("ray"))

    @_step
    def tag_table(self, /, *sources: Sources, **options: Any) -> "pl.DataFrame":
        """As `tag`, but returns the table. One DataFrame comes back whole, with its tags beside it."""
        from tagweave.ingest.frames import FrameSource
        from tagweave.outputs.request import Export
        from tagweave.steps.export import export, table
        from tagweave.steps.tag import beside

        exporting = _taken(options, Export.checked)
        wanted = Export.checked(**exporting) if "output" in exporting else Export.in_memory(**exporting)
        frame = None
        if len(sources) == 1 and _is_frame(sources[0]) and wanted.per == "image":
            frame = FrameSource.of(sources[0], self._vector_column(options.get("vector_column")))
            sources = (argument := frame.store(self.path),)
        workspace, fit = self._add_and_fit(sources, wanted, **options)
        if "output" in exporting:
            export(workspace, fit, wanted, ray=options.get("ray"))
        found = table(workspace, fit, wanted)
        if frame is None:
            return found
        return beside(frame.rows, frame.places(argument), found, workspace.catalog.skipped, wanted.selection.drops_rows)

    @_step
    def predict(
        self,
        /,
        model: PathLike,
        *sources: Sources,
        min_size: int | None = None,
        max_nodes: int | None = None,
        ray: str | None = None,
        **export_options: Any,
    ) -> None:
        """Add `sources` and tag the workspace with a model from `fit(save=...)`. The workspace's own fit stays."""
        from tagweave.outputs.request import Export
        from tagweave.scoring.model import read_model
        from tagweave.steps.predict import predict

        wanted, loaded = Export.checked(**export_options), read_model(local_path(model))
        self._refuse_to_replace(_replaced_by(wanted), sources, [model])
        arguments = self._arguments(sources, loaded.encoder.column)
        predict(
            self.path,
            loaded,
            arguments,
            min_size,
            checked_nodes(max_nodes),
            ray,
            self._is_temporary,
            wanted,
        )

    @_step
    def discover(
        self,
        /,
        *sources: Sources,
        top: int = 30,
        output: PathLike | None = None,
        report: PathLike | None = None,
        ray: str | None = None,
        **add_options: Any,
    ) -> "pl.DataFrame":
        """Add any `sources`, and suggest labels, each with its `count`. `output` is a file for `names`."""
        from tagweave.steps.discover import check_request, discover

        check_request(top, names := _output(output), page := _path(report))
        self._refuse_to_replace({"table": names, "report": page}, sources)
        workspace = self._adder(sources, ray, **add_options)()[0] if sources else self._open()
        return discover(workspace, top, names, page)

    @_step
    def search(
        self,
        words: str | None = None,
        *,
        like: object = None,
        top: int = 20,
        output: PathLike | None = None,
        format: str | None = None,
    ) -> "pl.DataFrame":
        """The `image`, `sha256` and `score` of the best matches. `like` is an address, path, bytes or PIL image."""
        from tagweave.outputs.request import Export
        from tagweave.steps.search import search

        wanted = Export.checked(output, format) if output or format else None
        self._refuse_to_replace(_replaced_by(wanted) if wanted else {})
        return search(self._open(), words, like, top, wanted)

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

    def _add_and_fit(
        self,
        sources: Sequence[Sources],
        wanted: "Export",
        labels: PathLike | Frame | None = None,
        partial: bool = False,
        names: Names | None = None,
        one_of: Groups | None = None,
        use: str | Sequence[str] = SIGNALS,
        precision: float | str | None = None,
        save: PathLike | None = None,
        max_nodes: int | None = None,
        ray: str | None = None,
        **add_options: Any,
    ) -> tuple[Workspace, Fit]:
        from tagweave.steps.tag import tag

        file = None if labels is None else self._label_file(labels)
        inputs = [file, _names_file(names), add_options.get("encoder")]
        self._refuse_to_replace(_replaced_by(wanted) | {"model": save}, sources, inputs)
        request = FitRequest.checked(names, use, precision, max_nodes, one_of)
        return tag(self.path, self._adder(sources, ray, **add_options), file, partial, request, _path(save), ray)

    def _adder(
        self,
        sources: Sequence[Sources],
        ray: str | None,
        min_size: int | None = None,
        encoder: PathLike | None = None,
        full_precision: bool = False,
        vector_column: str | None = None,
        may_wait: bool = False,
    ) -> Callable[[], tuple[Workspace, set[str]]]:
        from tagweave.steps.add import add, choose_encoder

        choice = partial(choose_encoder, encoder, full_precision, vector_column)
        return lambda: add(
            self.path, self._arguments(sources, vector_column), min_size, choice, ray, self._is_temporary, may_wait
        )

    def _arguments(self, sources: Sequence[Sources], vector_column: str | None = None) -> list[str]:
        """A DataFrame becomes a table in the workspace."""
        if not (frames := [source for source in sources if _is_frame(source)]):
            return _named(sources)
        from tagweave.ingest.frames import FrameSource

        column = self._vector_column(vector_column)
        return [*_named(sources), *(FrameSource.of(frame, column).store(self.path) for frame in frames)]

    def _vector_column(self, asked: str | None) -> str | None:
        from tagweave.features.encoder import EncoderSpec

        kept = (workspace := existing_workspace(self.path)) and workspace.manifest.encoder
        return asked or (EncoderSpec.from_json(kept).column if kept else None)

    def _label_file(self, file: PathLike | Frame) -> Path:
        if isinstance(file, str | os.PathLike):
            return local_path(file)
        from tagweave.ingest.frames import store_labels

        return store_labels(file, self.path)

    def _refuse_to_replace(
        self,
        outputs: dict["Kind", PathLike | None],
        sources: Sequence[Sources] = (),
        inputs: Sequence[PathLike | None] = (),
    ) -> None:
        if any(outputs.values()):
            from tagweave.outputs.overwrites import refuse_to_replace

            refuse_to_replace(outputs, self.path, _named(sources), inputs)

    def _open(self) -> Workspace:
        return open_workspace(self.path)


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else local_path(name)


def _is_frame(source: object) -> bool:
    return any(hasattr(type(source), name) for name in ("columns", "column_names"))


def _named(sources: Sequence[Any]) -> list[str]:
    groups = ([one] if isinstance(one, str | os.PathLike) else one for one in sources if not _is_frame(one))
    return [os.fspath(source) for group in groups for source in group]


def _taken(options: dict[str, Any], function: Callable[..., object]) -> dict[str, Any]:
    """Those of the `options` that are for `function`, which are removed."""
    return {name: options.pop(name) for name in signature(function).parameters if name in options}


def _replaced_by(wanted: "Export") -> dict["Kind", PathLike | None]:
    return {} if wanted.format == "xmp" else {"report" if wanted.format == "gallery" else "table": wanted.output}


def _names_file(names: Names | None) -> PathLike | None:
    return names if isinstance(names, str | Path) and os.path.isfile(names) else None  # noqa: PTH113


def _output(output: PathLike | None) -> Path | None:
    return None if output == "-" else _path(output)
