"""Any order of imports, edits, verdicts, undoing, renaming, forgetting, moves and kills, beside a plain dictionary."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from builders import html, picture, response, write_tree, write_warc
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tagweave import Project
from tagweave.review import edits
from tagweave.review.http import schemas
from tagweave.review.session import Session

IMAGES = [("image", f"photos/{number}.jpg") for number in range(3)]
SUBJECTS = [*IMAGES, ("page", "https://zoo.example/a.html"), ("host", "zoo.example")]
LABELS = st.sampled_from(["cat", "dog", "owl"])
SPELLINGS = st.sampled_from([str, str.upper, "{}.".format])
EXAMPLES = int(os.environ.get("EXAMPLES", "8"))

# Dies at the given SQL statement after the start of the change, or else not at all.
DOOMED = """
import os, signal, sqlite3, sys
from tagweave.cli import run
connect, left, begun = sqlite3.connect, int(sys.argv[1]), False
def count(statement):
    global left, begun
    begun |= "BEGIN IMMEDIATE" in statement
    left -= begun and ("INSERT" in statement or "COMMIT" in statement)
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)
def traced(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(count)
    return database
sqlite3.connect = traced
sys.exit(run(sys.argv[2:]))
"""


def key(label):
    return label.lower().rstrip(".")


class Log(RuleBasedStateMachine):
    def __init__(self, template, folders):
        super().__init__()
        self.folders, self.clock = folders, itertools.count()
        os.chdir(shutil.copytree(template, next(folders)))
        self.project, self.session = Project("work", verbose=False), Session(Path("work"))
        self.said = {}  # (who, subject, label): (when, value). `who` is a file, or the number of a request.
        self.contents = {"list.csv": {}, "rows.csv": {}}
        self.read_as = {file: {} for file in self.contents}  # A file's own labels, and what they are called now.
        self.listed = {}  # Since when list.csv has had each image.
        self.actions = []

    def standing(self):
        in_order = sorted(self.said.items(), key=lambda item: item[1][0])
        latest = {(subject, label): (value, who) for (who, subject, label), (_, value) in in_order}
        return {cell: (value, isinstance(who, str)) for cell, (value, who) in latest.items() if value is not None}

    def labels(self):
        return sorted({label for _, _, label in self.said})

    def is_imported(self, file):
        return any(who == file for who, _, _ in self.said)

    def can_be_read(self, file):
        return any(labels for labels in self.contents[file].values()) if file == "list.csv" else self.contents[file]

    def save(self, file, spell=str):
        if file == "list.csv":
            rows = [f"{name},{'|'.join(map(spell, labels))}" for (_, name), labels in self.contents[file].items()]
            Path(file).write_text("\n".join(["image,labels", *rows]))
        else:
            rows = [
                {kind: name, "label": spell(label), "value": int(value)}
                for ((kind, name), label), value in self.contents[file].items()
            ]
            pl.DataFrame(rows, dict.fromkeys(["image", "page", "host", "label", "value"], pl.String)).write_csv(file)

    def note_import(self, file):
        now, content = next(self.clock), self.contents[file]
        if file == "list.csv":
            self.listed = {image: self.listed.get(image, now) for image in content}
            content = {
                (image, own): own in content[image] for image in content for own in set().union(*content.values())
            }
        names = self.read_as[file] = {own: self.read_as[file].get(own, own) for _, own in content}
        cells = {}
        for (subject, own), value in content.items():
            cells[file, subject, names[own]] = value or cells.get((file, subject, names[own]), False)
        before, self.said = self.said, {cell: said for cell, said in self.said.items() if cell[0] != file}
        for cell, value in cells.items():
            if cell in before and before[cell][1] == value:
                self.said[cell] = before[cell]
            elif file == "list.csv" and not value and cell not in before:  # An unchanged row is no news.
                self.said[cell] = self.listed[cell[1]], False
            else:
                self.said[cell] = now, value

    @rule(image=st.sampled_from(IMAGES), labels=st.none() | st.sets(LABELS), spell=SPELLINGS)
    def edit_the_list_and_import(self, image, labels, spell):
        self.edit("list.csv", image, labels, spell)

    @rule(subject=st.sampled_from(SUBJECTS), label=LABELS, value=st.none() | st.booleans(), spell=SPELLINGS)
    def edit_the_rows_and_import(self, subject, label, value, spell):
        self.edit("rows.csv", (subject, label), value, spell)

    def edit(self, file, row, content, spell):
        self.contents[file].pop(row, None)
        if content is not None:
            self.contents[file][row] = content
        self.import_again(file, spell)

    @rule(file=st.sampled_from(["list.csv", "rows.csv"]), spell=SPELLINGS)
    def import_again(self, file, spell):
        if self.can_be_read(file):
            self.save(file, spell)
            self.project.label(file)
            self.note_import(file)

    @rule(
        subject=st.sampled_from(SUBJECTS),
        label=LABELS,
        value=st.none() | st.booleans(),
        is_careful=st.booleans(),
        spell=SPELLINGS,
    )
    def give_a_verdict(self, subject, label, value, is_careful, spell):
        is_careful &= subject in IMAGES
        verdict = schemas.NewVerdict(**dict([subject]), label=spell(label), value=value, if_unanswered=is_careful)
        actions = edits.record(self.session, schemas.NewVerdicts(verdicts=[verdict])).actions
        assert bool(actions) != (is_careful and (subject, label) in self.standing())
        for action in actions:
            self.said[action, subject, label] = next(self.clock), value
            self.actions.append(action)

    @precondition(lambda self: self.actions)
    @rule(which=st.integers(0, 3))
    def undo(self, which):
        edits.undo(self.session, [action := self.actions.pop(-1 - which % len(self.actions))], None)
        self.said = {cell: said for cell, said in self.said.items() if cell[0] != action}

    @precondition(lambda self: self.said)
    @rule(which=st.integers(0, 3), new=LABELS | st.just("fox"))
    def rename(self, which, new):
        old = self.labels()[which % len(self.labels())]
        self.project.rename(old.upper(), new)
        before, self.said = self.said, {}
        for (who, subject, label), said in sorted(before.items(), key=lambda item: (item[1][1] is True, item[1][0])):
            self.said[who, subject, new if label == old else label] = said
        self.read_as = {
            file: {own: new if now == old else now for own, now in names.items()}
            for file, names in self.read_as.items()
        }

    @precondition(lambda self: self.said)
    @rule(which=st.integers(0, 3))
    def forget_a_label(self, which):
        self.project.forget(label=(gone := self.labels()[which % len(self.labels())]))
        self.said = {cell: said for cell, said in self.said.items() if cell[2] != gone}
        self.read_as = {
            file: {own: now for own, now in names.items() if now != gone} for file, names in self.read_as.items()
        }

    @rule(file=st.sampled_from(["list.csv", "rows.csv"]))
    def forget_a_file(self, file):
        if self.is_imported(file):
            self.project.forget(file=file)
            self.said, self.read_as[file] = {cell: said for cell, said in self.said.items() if cell[0] != file}, {}
            self.listed = {} if file == "list.csv" else self.listed

    @rule(how=st.sampled_from([shutil.move, shutil.copytree]))
    def move(self, how):
        os.chdir(how(Path.cwd(), next(self.folders)))
        self.session = Session(Path("work"))

    @precondition(lambda self: self.can_be_read("list.csv") and len(self.said) % 3 == 0)  # It is the slowest.
    @rule(image=st.sampled_from(IMAGES), labels=st.sets(LABELS, min_size=1), statement=st.integers(0, 6))
    def kill_an_import(self, image, labels, statement):
        self.contents["list.csv"][image] = labels
        self.save("list.csv")
        command = [sys.executable, "-c", DOOMED, str(statement), "label", "list.csv", "-w", "work", "-q"]
        status = subprocess.run(command, check=False).returncode
        assert status in (0, -signal.SIGKILL)
        if status == 0:
            self.note_import("list.csv")

    @precondition(lambda self: self.standing())
    @rule()
    def export_tags(self):
        self.project.export("tags.parquet")
        rows = pl.read_parquet("tags.parquet").rows_by_key("image", named=True, unique=True)
        for _, image in IMAGES:
            said = {label: value for (subject, label), (value, _) in self.standing().items() if subject[1] == image}
            tags, confirmed = (set(map(key, rows[image][column])) for column in ("tags", "confirmed"))
            assert confirmed == tags & said.keys() == {label for label, value in said.items() if value}

    @invariant()
    def the_export_and_the_server_agree_with_the_dictionary(self):
        self.project.export("verdicts.parquet", verdicts=True)
        exported = [
            ((next((kind, row[kind]) for kind in ("image", "page", "host") if row[kind]), key(row["label"])), row)
            for row in pl.read_parquet("verdicts.parquet").iter_rows(named=True)
        ]
        found = [(cell, (bool(row["value"]), row["source"] == "file")) for cell, row in exported]
        assert sorted(found) == sorted(self.standing().items())
        self.session.ledger.catch_up()
        assert sorted(map(key, self.session.labels)) == self.labels()
        served = {
            (("image", card.address), key(label)): (card.verdict, card.source == "file")
            for label in self.session.labels
            for card in self.session.cards(range(self.session.collection.size), self.session.label(label)).images
            if card.verdict is not None
        }
        assert served == {cell: said for cell, said in self.standing().items() if cell[0] in IMAGES}


@pytest.mark.skipif(sys.platform == "win32", reason="kills by signal, and moves the current folder")
def test_the_log_agrees_with_a_dictionary(tmp_path, monkeypatch, tiny_encoder):
    write_tree(tmp_path / "template/photos", {f"{number}.jpg": picture(number) for number in range(len(IMAGES))})
    monkeypatch.chdir(tmp_path / "template")
    write_warc("zoo.warc", [response("https://zoo.example/a.html", html("Animals"))])
    Project("work", verbose=False).add("photos", "zoo.warc", encoder=tiny_encoder)
    folders = (tmp_path / f"project-{number}" for number in itertools.count())
    options = {"deadline": None, "derandomize": True, "database": None, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(
        lambda: Log(tmp_path / "template", folders),
        settings=settings(max_examples=EXAMPLES, stateful_step_count=30, **options),
    )
