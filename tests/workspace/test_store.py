import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tagweave import InputError, TagweaveError
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts import Verdict


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work", create=True)


def test_a_folder_with_other_files_does_not_become_a_workspace(tmp_path):
    (tmp_path / "scans").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        Workspace(tmp_path, create=True)


def test_a_newer_format_is_refused(workspace):
    (workspace.path / "tagweave-workspace.json").write_text(json.dumps({"format": 2, "new": []}))
    with pytest.raises(InputError, match="newer tagweave"):
        Workspace(workspace.path)


def test_a_second_writer_is_refused_until_the_first_ends(workspace):
    other = Workspace(workspace.path)
    with workspace.writing(), pytest.raises(TagweaveError, match="Another tagweave is writing"), other.writing():
        pass
    with other.writing():
        other.commit(other.manifest)


def test_verdicts_from_many_threads_are_all_kept(workspace):
    def record(number):
        return Workspace(workspace.path).verdicts.record([Verdict("image", str(number), "cat", True)], ["cat"])

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(record, range(40)))) == 40
    assert workspace.verdicts.count() == workspace.verdicts.revision() == 40


def test_an_import_that_fails_midway_keeps_the_earlier_one(workspace):
    def broken():
        yield Verdict("image", "b", "cat", True)
        raise OSError("disk full")

    workspace.verdicts.record([Verdict("image", "a", "cat", True)], ["cat"], file="a.csv")
    with pytest.raises(OSError, match="disk full"):
        workspace.verdicts.record(broken(), ["cat"], file="a.csv")
    assert [row[2] for row in workspace.verdicts.read("all")[1]] == ["a"]


def test_audit_verdicts_stay_out_of_training_and_can_be_undone(workspace):
    action = workspace.verdicts.record([Verdict("image", "a", "cat", True)], ["cat"], audit=True)
    assert [len(workspace.verdicts.read(scope)[1]) for scope in ("training", "audit")] == [0, 1]
    assert workspace.verdicts.undo(action) and workspace.verdicts.count() == 0


def test_dropping_a_label_leaves_the_others(workspace):
    verdicts = workspace.verdicts
    verdicts.set_name("cta", "a cat")
    verdicts.record([Verdict("image", "a", "cta", True), Verdict("image", "a", "dog", False)], ["cta", "dog"])
    verdicts.drop_label("cta")
    assert verdicts.labels() == [row[3] for row in verdicts.read("all")[1]] == ["dog"]
