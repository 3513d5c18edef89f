import runpy

import numba
import pytest

SOURCE = """
from tagweave.jit import jit

@jit()
def double(x):
    return 2 * x
"""


@pytest.fixture
def is_cached(tmp_path, monkeypatch):
    """Runs the function as a new process would."""
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run():
        double = runpy.run_module("doubling", run_name="__main__")["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return run


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cut_file_is_made_again(is_cached, tmp_path, suffix, kept):
    assert [is_cached(), is_cached()] == [False, True]
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert [is_cached(), is_cached()] == [False, True]


def test_with_nowhere_to_write_it_compiles_each_time(is_cached, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    assert [is_cached(), is_cached()] == [False, False]
