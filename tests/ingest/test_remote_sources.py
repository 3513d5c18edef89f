"""Faults that pass, and logins."""

import errno
import io
import traceback
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from builders import picture, write, write_tree
from web_storage import everything_stored, serving

from tagweave import InputError, Project, logins
from tagweave.cli import run
from tagweave.features import embedding
from tagweave.ingest import updating
from tagweave.outputs.thumbnails import Original, Thumbnails
from tagweave.sources import storage
from tagweave.sources.storage import remote
from tagweave.workspace.store import Workspace


@pytest.fixture
def server(crawl, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    monkeypatch.setattr(logins, "_given", {})
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with serving(tmp_path) as server:
        yield server


def test_a_503_anywhere_is_tried_again_within_the_run(server, tiny_encoder):
    server.fault = lambda request: 503 if server.requests % 5 in (1, 2) else None  # A size lookup asks twice.
    counts = Project().add(f"http://{server.host}/birds.warc.gz", encoder=tiny_encoder)
    assert (counts["images"], counts["skipped"]) == (12, {})


@pytest.mark.parametrize("stage", ["scan_all", "embed_lacking"])
def test_an_outage_is_not_settled(server, tiny_encoder, monkeypatch, stage):
    work = getattr(updating, stage)

    def in_an_outage(*arguments):
        server.fault = lambda request: 503
        return work(*arguments)

    project = Project()
    with monkeypatch.context() as patch:
        patch.setattr(updating, stage, in_an_outage)
        assert project.add(f"http://{server.host}/birds.warc.gz", encoder=tiny_encoder)["images"] == 0
    assert all(item["detail"].endswith("HTTP 503") for item in project.skipped())
    server.fault = lambda request: None
    project.export("vectors.parquet", vectors=True)
    assert (project.status()["images"], project.status()["skipped"]) == (12, {})


def test_a_dead_host_is_not_waited_for_again_and_again(server):
    server.fault = lambda request: 503
    for _ in range(10):
        with pytest.raises(OSError, match="HTTP 503"):
            storage.describe(f"http://{server.host}/birds.warc.gz")
    assert server.requests == 2 * (3 + 9)


@pytest.mark.parametrize("name", ["a.jpg", "a.wacz", "a.parquet"])
def test_a_failed_read_is_not_taken_for_damage(project, monkeypatch, name):
    with zipfile.ZipFile(package := io.BytesIO(), "w") as file:
        file.writestr("archive/a.warc.gz", Path("birds.warc.gz").read_bytes())
        file.writestr("padding", bytes(100_000))
    pl.DataFrame({"jpg": [picture(1, (900, 900))]}).write_parquet(table := io.BytesIO())
    contents = {"a.jpg": picture(1, (900, 900)), "a.wacz": package.getvalue(), "a.parquet": table.getvalue()}
    write_tree("more", {name: contents[name], "b.jpg": picture(2)})

    class BadSector(io.FileIO):
        def readinto(self, buffer):
            if self.name.endswith(name) and self.tell():
                raise OSError(errno.EIO, "Input/output error")
            return super().readinto(buffer)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "_LocalFile", type("Failing", (storage._LocalFile, BadSector), {}))
        assert project.add("more")["skipped"]["unreadable file"] == 1
    assert "more/b.jpg" in [record["image"] for record in project.inspect()]
    assert project.status()["sources"][-1]["state"] == "changed"
    assert project.add()["skipped"] == {}
    assert project.status()["sources"][-1]["state"] == "current"


def test_a_file_that_may_not_be_read_is_read_once_it_may(project, monkeypatch):
    write_tree("photos", {"a.jpg": picture(1), "b.jpg": picture(2)})
    Path("photos/a.jpg").chmod(0o600)

    def refusing(path, real=storage._LocalFile):
        if path.endswith("a.jpg"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:  # No mode stops the root user.
        patch.setattr(storage, "_LocalFile", refusing)
        patch.setattr(
            "os.access", lambda path, mode, real=storage.os.access: "a.jpg" not in str(path) and real(path, mode)
        )
        assert project.add("photos")["skipped"] == {"unreadable file": 1}
        assert project.status()["sources"][-1]["state"] == "current"
    assert project.status()["sources"][-1]["state"] == "changed"
    assert project.add()["images"] == 26


@pytest.mark.parametrize("full_precision", [False, True])
def test_an_overflow_is_not_settled(project, monkeypatch, full_precision):
    def overflowing(*arguments, load=embedding.load_encoder):
        encoder = load(*arguments)
        encoder.encode = lambda pixels, encode=encoder.encode: encode(pixels) * np.inf
        return encoder

    write("photos/a.jpg", picture(1))
    with monkeypatch.context() as patch:
        patch.setattr(embedding, "load_encoder", overflowing)
        assert project.add("photos")["skipped"] == {"no finite vector": 1}
    counts = project.add(full_precision=full_precision)
    assert (counts["images"], counts["skipped"]) == (25, {})


def thumbnail(project):
    thumbnails = Thumbnails()
    with thumbnails.pool:
        row = Workspace(project.path).catalog.images.select(Original._fields).collect().row(0)
        return thumbnails.jpeg(Original(*row), "small")


@pytest.mark.parametrize(
    ("login", "form"),
    [
        ("hunter2:", "http://hunter2@{}/birds.warc.gz"),
        ("jo:hunter2/x", "http://jo:hunter2/x@{}/birds.warc.gz"),
        ("Expires=1&Signature=hunter2", "http://{}/birds.warc.gz?Expires=1&Signature=hunter2"),
    ],
)
def test_a_login_is_used_and_never_stored_or_shown(server, tiny_encoder, capsys, monkeypatch, login, form):
    server.login, url, project = login, form.format(server.host), Project()
    project.add(url, "boats.warc.gz", encoder=tiny_encoder)
    project.label("train.csv")
    project.export("out/first.csv")
    assert project.status()["sources"][0] == {"source": f"http://{server.host}/birds.warc.gz", "state": "current"}

    logins._given.clear()  # As in a later process.
    assert (project.status()["sources"][0]["state"], project.status()["fit"]) == ("needs login", "current")
    project.add()
    project.fit(save="out/tags.model")
    project.export("out/second.csv")
    assert Path("out/second.csv").read_bytes() == Path("out/first.csv").read_bytes()
    said = capsys.readouterr().err
    assert "cannot be checked without its login" in said and "TAGWEAVE_LOGINS" in said

    project.remove("boats.warc.gz")
    with pytest.raises(Exception, match="TAGWEAVE_LOGINS"):
        thumbnail(project)
    with monkeypatch.context() as patch:
        patch.setenv("TAGWEAVE_LOGINS", url)
        assert project.status()["sources"][0]["state"] == "current"
    project.add(url)
    assert len(project.status()["sources"]) == 1
    assert thumbnail(project).startswith(b"\xff\xd8")
    assert "hunter2" not in said + capsys.readouterr().err + everything_stored(project.path) + everything_stored("out")


def test_netrc_gives_the_login(server, tmp_path):
    server.login = "jo:hunter2/x"
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login jo password hunter2/x")
    assert storage.describe(f"http://{server.host}/train.csv").size == Path("train.csv").stat().st_size


@pytest.mark.parametrize("status", [401, 404, 503])
def test_no_error_shows_a_login(server, status):
    server.fault = lambda request: status
    url = f"http://jo:hunter2@{server.host}/a.warc?token=hunter2"
    with pytest.raises(InputError, match="no such file" if status == 404 else f"HTTP {status}") as caught:
        Project().add(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_remove_shows_no_login(project):
    with pytest.raises(InputError, match=r"^https://host.example/a.warc is not a source"):
        project.remove("https://hunter2@host.example/a.warc")


def test_a_url_in_the_wrong_place_is_refused_without_its_login(project, capsys):
    url, before = "http://jo:hunter2@127.0.0.1:9/a.csv?sig=hunter2", set(Path().iterdir())
    commands = [
        *([command, url] for command in ("label", "remove")),
        *(["tag", "birds.warc.gz", option, url] for option in ("--labels", "--names")),
        *(["fit", option, url] for option in ("--save", "--names", "-w")),
        *(["evaluate", option, url] for option in ("--truth", "--report")),
        ["forget", "--file", url],
        ["export", "-o", url],
        ["predict", url, "birds.warc.gz"],
        ["add", "--encoder", url],
        ["crawl", "--missing", "-o", url],
        ["crawl", url, "-o", "site.warc.gz"],
    ]
    for command in commands:
        assert run(command) == 2, command
        assert "hunter2" not in capsys.readouterr().err, command
    for command in [url], ["status", url], ["add", f"--min-size={url}"], ["export", "--per", url]:
        with pytest.raises(SystemExit):
            run(command)
        message = capsys.readouterr().err
        assert "http://127.0.0.1:9/a.csv" in message and "hunter2" not in message
    assert set(Path().iterdir()) == before


def test_a_login_in_a_label_file_is_neither_stored_nor_shown(project, capsys):
    image = Workspace(project.path).catalog.addresses.collect()["address"][0]
    rows = [image.replace("://", "://jo:hunter2@"), "https://jo:hunter2@gone.example/a.jpg?id=1"]
    report = project.label(write("a.csv", "image,labels\n{},cat\n{},cat".format(*rows).encode()))
    assert (report.matched, report.unmatched) == (1, ["row 3: https://gone.example/a.jpg?id=1: matches no image"])
    assert "hunter2" not in capsys.readouterr().err + everything_stored(project.path)
