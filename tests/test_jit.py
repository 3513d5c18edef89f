import resource
import runpy

import numba
import pytest
from numba.core.event import install_recorder

SOURCE = """
from tagweave.jit import jit

@jit(nogil=True)
def add(x, y):
    return x + y

@jit()
def double(x):
    return add(x, x)
"""


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Runs the function as a new process would, and says whether it had to be compiled."""
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run():
        double = runpy.run_module("doubling", run_name="__main__")["double"]
        with install_recorder("numba:compile") as events:
            assert double(21) == 42
        return bool(events.buffer)

    return run


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cut_file_is_made_again(compiles, tmp_path, suffix, kept):
    assert [compiles(), compiles()] == [True, False]
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert [compiles(), compiles(), compiles()] == [True, True, False]


def test_with_nowhere_to_write_it_compiles_each_time(compiles, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    assert [compiles(), compiles()] == [True, True]


def test_with_no_room_to_write_it_compiles_each_time(compiles):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        outcomes = [compiles(), compiles()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcomes == [True, True]
