"""Set up .venv with the locked dependencies, then run a task in it. Needs only Python 3.11 or later."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
LOCK = "requirements.lock"

# Each task's extras, and the modules that it runs with their arguments.
TASKS = {
    "example": (
        "",
        ["tagweave tag examples/site --names cat,horse,rocket,astronaut,coffee,coins,camera --format text"],
    ),
    "install": ("[dev,gpu,ray]", []),
    "test": ("[dev,gpu,ray]", ["pytest"]),
    "lint": ("[dev,gpu,ray]", ["ruff check", "ruff format --check", "mypy"]),
    "benchmarks": ("[benchmarks,gpu,ray]", ["benchmarks"]),
}


def run(*arguments: str) -> None:
    # Many container images forbid bytecode files, and then each of the tests' processes compiles every library again.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if status := subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(extras: str) -> None:
    recipe = extras.encode() + (ROOT / "pyproject.toml").read_bytes() + (ROOT / LOCK).read_bytes()
    stamp = VENV / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if stamp.exists():
        return
    print("Installing into .venv. This takes a few minutes, once.", file=sys.stderr, flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run("pip", "install", "--quiet", "--no-compile", "--constraint", LOCK, "--editable", f".{extras}")
    stamp.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the task")
    options = parser.parse_args()
    extras, commands = TASKS[options.task]
    install(extras)
    for command in commands:
        run(*command.split(), *options.arguments)


if __name__ == "__main__":
    main()
