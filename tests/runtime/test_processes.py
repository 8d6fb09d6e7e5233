"""Work in other processes gives what it would give here."""

import operator
import os
import sys

import pytest

from bevlens.metrics.runtime import processes
from bevlens.metrics.runtime.processes import process_map


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(processes, "CORES", 2)


def test_workers_take_turns_and_are_gone_afterwards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    (tmp_path / "pickle.py").write_text("raise SystemExit")  # the current folder may be anyone's data
    with process_map(operator.call, [os.getpid] * 5, 8) as results:
        first, second, *rest = results
    assert len({first, second, os.getpid()}) == 3
    assert rest == [first, second, first]
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)


def test_an_error_is_raised_here_after_the_results_before_it(capfd):
    with process_map(int, ["1", "2", "3", "four", "5"], 2) as results:
        assert [next(results) for _ in range(3)] == [1, 2, 3]
        with pytest.raises(ValueError, match="four"):
            next(results)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("program", ["absent", "/bin/true", "/bin/echo"])
def test_the_work_is_done_here_if_no_worker_runs(monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    with process_map(abs, range(-5, 0), 2) as results:
        assert list(results) == [5, 4, 3, 2, 1]
