"""Kills, Ctrl-C and a full disk. KILLS=50 makes the long version."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from sites import TAGWEAVE, tagweave, write_crawl

from tagweave import Project
from tagweave.cli import run

KILLS = int(os.environ.get("KILLS", "6"))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, tiny_encoder):
    """The folder, with a copy of the workspace as it was before each step, and each step's arguments and seconds."""
    folder, steps = tmp_path_factory.mktemp("undisturbed"), []
    add = ["add", *write_crawl(folder, pages=300), "--encoder", str(tiny_encoder)]
    (folder / "work").mkdir()
    Project(folder / "warm-up").tag(folder / add[1], names="nest", encoder=tiny_encoder, output=folder / "warm.csv")
    for number, arguments in enumerate([add, ["label", "train.csv"], ["fit"], ["export", "-o", "expected.csv"]]):
        shutil.copytree(folder / "work", folder / f"before-{number}")
        started = time.monotonic()
        tagweave(*arguments, "-w", "work", cwd=folder).check_returncode()
        steps.append((arguments, time.monotonic() - started))
    return folder, steps[:3]


def assert_resumes(workspace, folder, steps):
    for arguments, _ in [*steps, (["export", "-o", str(workspace.with_suffix(".csv"))], 0)]:
        assert run([*arguments, "-w", str(workspace)]) == 0
    assert workspace.with_suffix(".csv").read_bytes() == (folder / "expected.csv").read_bytes()


@pytest.mark.parametrize(
    ("seed", "how"), [*((seed, signal.SIGKILL) for seed in range(KILLS)), (0, signal.SIGINT), (2, signal.SIGINT)]
)
def test_a_stopped_step_resumes_to_the_same_result(undisturbed, tmp_path, monkeypatch, seed, how):
    (folder, steps), workspace = undisturbed, tmp_path / "work"
    monkeypatch.chdir(folder)
    arguments, seconds = steps[step := seed % 3]
    delay, errors = seconds * random.Random(seed).uniform(0.3, 1), None
    while errors is None:  # Until the signal comes before the end.
        shutil.rmtree(workspace, ignore_errors=True)
        shutil.copytree(f"before-{step}", workspace)
        process = subprocess.Popen([*TAGWEAVE, *arguments, "-w", workspace], stderr=subprocess.PIPE, text=True)
        try:
            process.communicate(timeout=delay)
            delay *= 0.8
        except subprocess.TimeoutExpired:
            process.send_signal(how)
            errors = process.communicate()[1]
    assert "Traceback" not in errors
    if (workspace / "tagweave-workspace.json").exists():
        assert Project(workspace).status()["images"] in (0, 1200)
    assert_resumes(workspace, folder, steps[step:])


@pytest.mark.parametrize(("step", "free"), [(0, 20_000), (0, 900_000), (0, 1_600_000), (1, 0), (2, 100_000)])
def test_a_full_disk_gets_a_message_and_the_step_resumes(undisturbed, tmp_path, monkeypatch, step, free):
    (folder, steps), isolated = undisturbed, ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace for a small disk")
    monkeypatch.chdir(folder)
    (disk := tmp_path / "disk").mkdir()
    script = f"""
        mount -t tmpfs -o size=16m none "$DISK" && cp -r before-{step} "$DISK/work" || exit 99
        head -c {free} /dev/zero > "$DISK/room"; cat /dev/zero > "$DISK/filler" 2>/dev/null; rm "$DISK/room"
        "$@" -w "$DISK/work"; status=$?; cp -r "$DISK/work" "$DISK/../work"; exit $status"""
    command = [*isolated, "sh", "-c", script, "sh", *TAGWEAVE, *steps[step][0]]
    done = subprocess.run(command, env=os.environ | {"DISK": str(disk)}, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert "disk is full" in done.stderr and str(disk) in done.stderr
    assert_resumes(Path(tmp_path, "work"), folder, steps[step:])
