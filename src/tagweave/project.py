"""`Project` joins the steps. Each method imports its step when called, so that quick ones stay quick."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from tagweave import progress
from tagweave.errors import InputError
from tagweave.files import local_path
from tagweave.ingest.opening import open_workspace
from tagweave.labels.history import History
from tagweave.scoring.settings import FitRequest, Groups, Names
from tagweave.steps.status import describe_counts, describe_skipped, read_status
from tagweave.workspace.fits import SIGNALS, Fit
from tagweave.workspace.manifest import MANIFEST_NAME, Manifest
from tagweave.workspace.store import Workspace

if TYPE_CHECKING:
    from tagweave.features.encoder import EncoderSpec
    from tagweave.outputs.overwrites import Kind
    from tagweave.steps.label import LabelImport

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
        from tagweave.ingest.updating import choose_encoder

        name = None if encoder is None else os.fspath(encoder)
        local_path(name or "")
        return self._add(sources, min_size, lambda kept: choose_encoder(kept, name, full_precision), ray)

    @_step
    def remove(self, *sources: Sources) -> None:
        """Take sources out of the workspace. Their files, vectors and verdicts stay."""
        from tagweave.ingest.updating import remove_sources

        remove_sources(workspace := self._open(heal=False), _flat(sources))
        progress.say(describe_counts(workspace.manifest.summary))

    @_step
    def label(self, file: PathLike, *, partial: bool = False) -> "LabelImport":
        """Import a label file, or what has changed in it. With `partial`, labels that a row omits are unknown."""
        from tagweave.steps.label import import_labels

        return import_labels(self._open(), local_path(file), partial)

    @_step
    def rename(self, old: str, new: str) -> None:
        """Rename a label. If `new` exists, the two become one."""
        from tagweave.workspace.verdicts.relabelling import rename_label

        rename_label(self._open(), old, new)

    @_step
    def forget(self, *, label: str | None = None, file: PathLike | None = None) -> None:
        """Drop a label with all its verdicts, or all the verdicts that came from a label file."""
        from tagweave.workspace.verdicts.relabelling import forget_file, forget_label

        if label is not None and file is None:
            forget_label(self._open(), label)
        elif file is not None and label is None:
            forget_file(self._open(), local_path(file))
        else:
            raise InputError("Forget either a --label or a --file.")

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
        from tagweave.steps.export import announce

        request = FitRequest.checked(names, use, precision, max_nodes, one_of)
        self._refuse_to_replace({"model": save}, inputs=[_names_file(names)])
        fit = self._fit(request, save, ray)
        return announce(self._open(), fit)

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
        from tagweave.steps.export import Export, export, export_verdicts
        from tagweave.steps.fit import current_fit

        wanted, workspace = (
            Export.checked(_output(output), format, per, rank, vectors, short_sidecar_names),
            self._open(),
        )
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
        from tagweave.steps.export import Export, export

        wanted = Export.checked(_output(output), format, per, rank, vectors, short_sidecar_names)
        inputs = [labels, _names_file(names), add_options.get("encoder")]
        self._refuse_to_replace({"table": wanted.table, "model": save}, sources, inputs)
        request = FitRequest.checked(names, use, precision, max_nodes, one_of)
        history = self._open(heal=False).verdicts.history() if self._exists() else History([])
        request.changes(history)
        if labels is not None:
            from tagweave.steps.label import read_label_file

            read_label_file(local_path(labels), partial, history)
        elif not (request.names or any(request.one_of) or history.labels):
            raise InputError("Say what to look for: --names dog,bicycle, or --labels FILE with examples.")
        self.add(*sources, ray=ray, **add_options)
        if labels is not None:
            self.label(labels, partial=partial)
        fit = self._fit(request, save, ray)
        export(self._open(), fit, wanted)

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
        from tagweave.scoring.predicting import predict
        from tagweave.steps.export import Export, export

        wanted, loaded = Export.checked(_output(output), **export_options), read_model(local_path(model))
        self._refuse_to_replace({"table": wanted.table}, sources, [model])
        # The workspace knows where an encoder's folder is now, and the model only where it was.
        needed = loaded.encoder
        self._add(sources, min_size, lambda kept: kept if kept and kept.key == needed.key else needed, ray)
        workspace = self._open()
        export(workspace, predict(loaded, workspace), wanted, is_own=False)

    @_step
    def evaluate(
        self, truth: PathLike | None = None, *, partial: bool = False, report: PathLike | None = None
    ) -> dict[str, Any]:
        """Measure the fit against a `truth` label file, or by cross-validation. `report` is an HTML file to write."""
        from tagweave.steps.evaluate import evaluate

        self._refuse_to_replace({"report": report}, inputs=[truth])
        return evaluate(self._open(), local_path(truth) if truth else None, Path(report) if report else None, partial)

    def status(self) -> dict[str, Any]:
        return read_status(self._open(heal=False))

    def skipped(self) -> Iterator[dict[str, str]]:
        """The address, reason and detail of each item that was left out."""
        for part in self._open().catalog.skipped.collect_batches():
            yield from part.iter_rows(named=True)

    @_step
    def inspect(self, *addresses: str) -> Iterator[dict[str, Any]]:
        """Size, pages, words and the reasons for the scores of the images named, or of all."""
        from tagweave.steps.inspect import inspect_images

        return inspect_images(self._open(), addresses)

    def missing(self) -> list[str]:
        """The URLs of images that pages show and no source holds."""
        return self._open().catalog.missing.collect()["url"].to_list()

    def _add(
        self,
        sources: Sequence[Sources],
        min_size: int | None,
        encoder: Callable[["EncoderSpec | None"], "EncoderSpec"],
        ray: str | None,
    ) -> dict[str, Any]:
        from tagweave.ingest.updating import add_sources, find_sources, kept_encoder

        # Whatever can be wrong with the input shows before the workspace is made or touched.
        earlier = self._open(heal=False) if self._exists() else None
        found = find_sources(earlier.manifest if earlier else Manifest(), _flat(sources), min_size)
        spec = encoder(kept_encoder(earlier) if earlier else None)
        workspace = earlier or self._open(create=True, heal=False)
        add_sources(workspace, found, spec, ray, share=self._is_temporary)
        progress.say(describe_counts(workspace.manifest.summary))
        if skipped := workspace.manifest.summary["skipped"]:
            progress.say(describe_skipped(skipped, self.skipped(), is_kept=not self._is_temporary))
        return workspace.manifest.summary

    def _fit(self, request: FitRequest, save: PathLike | None, ray: str | None) -> Fit:
        from tagweave.steps.fit import fit_and_store, warn_of_changed_sources

        workspace = self._open()
        warn_of_changed_sources(workspace)
        fit = fit_and_store(workspace, request, ray)
        if save is not None:
            from tagweave.scoring.model import write_model
            from tagweave.scoring.parts import sample_of
            from tagweave.scoring.predicting import model_of

            with sample_of(workspace, fit) as (sample, _):
                write_model(model_of(sample, fit.settings), Path(save))
            progress.say(f"Saved the model to {save}.")
        return fit

    def _refuse_to_replace(
        self,
        outputs: dict["Kind", PathLike | None],
        sources: Sequence[Sources] = (),
        inputs: Sequence[PathLike | None] = (),
    ) -> None:
        if any(outputs.values()):
            from tagweave.outputs.overwrites import refuse_to_replace

            workspace = self._open(heal=False) if self._exists() else None
            refuse_to_replace(outputs, self.path, workspace, _flat(sources), inputs)

    def _exists(self) -> bool:
        return (self.path / MANIFEST_NAME).exists()

    def _open(self, create: bool = False, heal: bool = True) -> Workspace:
        return open_workspace(self.path, create=create, heal=heal)


def _flat(sources: Sequence[Sources]) -> list[str]:
    groups = ([source] if isinstance(source, str | os.PathLike) else source for source in sources)
    return [os.fspath(source) for group in groups for source in group]


def _names_file(names: Names | None) -> PathLike | None:
    return names if isinstance(names, str | Path) and os.path.isfile(names) else None  # noqa: PTH113


def _output(output: PathLike | None) -> Path | None:
    return None if output is None or output == "-" else local_path(output)
