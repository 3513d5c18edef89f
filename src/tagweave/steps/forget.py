"""`tagweave forget`: drop a label, or the verdicts of a label file."""

from pathlib import Path

from tagweave.errors import InputError
from tagweave.labels.entries import FileForgotten
from tagweave.progress import abridged, say
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.label_files import find_file, present_place
from tagweave.workspace.verdicts.relabelling import forget_label

_FILES_SHOWN = 20


def forget(workspace: Workspace, label: str | None, file: Path | None) -> None:
    if label is not None and file is None:
        say(f"Forgot the label {forget_label(workspace, label)!r}.")
    elif file is not None and label is None:
        _forget_file(workspace, file)
    else:
        raise InputError("Forget either a --label or a --file.")


def _forget_file(workspace: Workspace, path: Path) -> None:
    """The file need not exist any more. What its verdicts overruled counts again."""
    with workspace.verdicts.writing():
        history = workspace.verdicts.history()
        places = {file: present_place(imported, workspace.path) for file, (_, imported) in history.imports.items()}
        by_tail = [file for file, place in places.items() if place.parts[-len(path.parts) :] == path.parts]
        file = find_file(history, path, workspace.path) or (
            by_tail[0] if len(by_tail) == 1 and not path.exists() else None
        )
        if file is None:
            known = ", ".join(abridged([str(place) for place in places.values()], _FILES_SHOWN)) or "none"
            raise InputError(f"{path} was not imported into this workspace. Its label files: {known}.")
        workspace.verdicts.append(FileForgotten(file))
    say(f"Forgot the verdicts from {places[file]}.")
