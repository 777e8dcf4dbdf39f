import runpy

import pytest

from compogen.kernels import compiling

CALLER = """
from compogen.kernels.compiling import kernel

@kernel
def outer():
    return inner()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load a kernel as a new process would, from a package in which it calls a function in another file."""
    monkeypatch.setattr(compiling, "__file__", str(tmp_path / "compiling.py"))
    monkeypatch.setattr(compiling.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "caller.py").write_text(CALLER)

    def load(answer):
        (tmp_path / "callee.py").write_text(f"def inner(): return {answer}")
        monkeypatch.setattr(compiling, "_FOLDER", compiling.cache_folder())
        inner = compiling.subroutine(runpy.run_path(str(tmp_path / "callee.py"))["inner"])
        caller = {"inner": inner, "__name__": __name__}
        exec(compile(CALLER, str(tmp_path / "caller.py"), "exec"), caller)
        return caller["outer"]

    return load


def answer_and_hits(kernel):
    return kernel(), sum(kernel.stats.cache_hits.values())


def test_a_cached_kernel_does_not_outlive_a_change_to_a_file_that_it_calls(start):
    assert [answer_and_hits(start(answer)) for answer in (1, 1, 2, 1)] == [(1, 0), (1, 1), (2, 0), (1, 1)]


def test_nothing_is_cached_once_the_source_has_changed_under_a_process(start, tmp_path):
    kernel = start(1)
    (tmp_path / "callee.py").write_text("")
    assert kernel() == 1
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_only_costs_time(start, tmp_path, suffix):
    start(1)()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert answer_and_hits(start(1)) == (1, 0)


def test_a_cache_that_cannot_be_written_only_costs_time(start, tmp_path):
    (tmp_path / "cache").touch()
    assert start(1)() == 1
