import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tagweave import TagweaveError
from tagweave.labels.entries import Given, LabelForgotten, Undone, Verdict
from tagweave.workspace.verdicts.log import VerdictStore


@pytest.fixture
def store(tmp_path):
    return VerdictStore(tmp_path / "verdicts.sqlite")


def say(store, image, value=True):
    return store.append(Given(["cat"], "review"), [Verdict("image", image, "cat", value)])


def test_verdicts_from_many_threads_are_all_kept(store):
    with ThreadPoolExecutor(8) as threads:
        entries = threads.map(
            lambda number: say(VerdictStore(store.path) if number % 2 else store, str(number)), range(40)
        )
        assert sorted(entry.id for entry in entries) == list(range(1, 41))
    assert store.count() == store.revision() == 40


def test_a_change_that_fails_midway_leaves_nothing(store):
    say(store, "a")
    with pytest.raises(OSError, match="disk full"), store.writing():
        store.append(LabelForgotten("cat"))
        assert not store.history().labels
        raise OSError("disk full")
    assert (list(store.history().labels), store.count(), store.last()) == (["cat"], 1, 1)


def test_taking_back_adds_entries_and_nothing_can_be_removed(store):
    first, _, _ = say(store, "a"), say(store, "b"), say(store, "c")
    say(store, "c", None)
    store.append(Undone([first.id]))
    assert store.count() == 1
    store.append(LabelForgotten("cat"))
    assert store.count() == 0
    with closing(sqlite3.connect(store.path)) as database:
        assert database.execute("SELECT group_concat(subject, '') FROM verdicts").fetchone() == ("abcc",)
        for statement in "DELETE FROM verdicts", "DELETE FROM entries", "UPDATE verdicts SET value = 0":
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(statement)


def test_a_newer_log_is_refused(store):
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(TagweaveError, match="newer tagweave"):
        VerdictStore(store.path)
