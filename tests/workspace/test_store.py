import json

import pytest

from tagweave import InputError, TagweaveError
from tagweave.workspace.store import Workspace


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work", create=True)


def test_a_folder_with_other_files_does_not_become_a_workspace(tmp_path):
    (tmp_path / "scans").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        Workspace(tmp_path, create=True)


def test_a_newer_format_is_refused(workspace):
    (workspace.path / "tagweave-workspace.json").write_text(json.dumps({"format": 99, "new": []}))
    with pytest.raises(InputError, match="newer tagweave"):
        Workspace(workspace.path)


def test_a_second_writer_is_refused_until_the_first_ends(workspace):
    other = Workspace(workspace.path)
    with workspace.writing(), pytest.raises(TagweaveError, match="Another tagweave is writing"), other.writing():
        pass
    with other.writing():
        other.commit(other.manifest)
