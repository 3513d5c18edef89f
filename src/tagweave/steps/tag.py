"""`tagweave tag`: add, label, fit and export. The input is checked before the long work."""

from collections.abc import Callable
from pathlib import Path

from tagweave.errors import InputError
from tagweave.ingest.opening import existing_workspace
from tagweave.labels.files import read_labels
from tagweave.labels.history import History
from tagweave.scoring.settings import FitRequest
from tagweave.steps.export import Export, export
from tagweave.steps.fit import fit
from tagweave.steps.label import import_labels
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import with_parents


def tag(
    path: Path,
    add: Callable[[], tuple[Workspace, set[str]]],
    labels: Path | None,
    partial: bool,
    request: FitRequest,
    save: Path | None,
    ray: str | None,
    wanted: Export,
) -> None:
    earlier = existing_workspace(path)
    history = earlier.verdicts.history() if earlier else History([])
    request.changes(history)
    if labels is not None:
        content = with_parents(read_labels(labels, partial), labels, history)
    elif not (request.names or any(request.one_of) or history.labels):
        raise InputError("Say what to look for: --names dog,bicycle, or --labels FILE with examples.")
    workspace, added = add()
    if labels is not None:
        import_labels(workspace, labels, content)
    export(workspace, fit(workspace, request, save, ray, added), wanted)
