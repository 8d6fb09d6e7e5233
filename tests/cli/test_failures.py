"""Whatever goes wrong around a command ends in a message and the right exit status."""

import json
import os
import signal
import subprocess
import sys

import pytest
from scenes import car, labelled, predicted
from typer.testing import CliRunner

from bevlens.dashboard.cli.main import app
from bevlens.metrics import study

RUN = "from bevlens.dashboard.cli.entry import run; run()"
AT_IMPORT = """
import signal, sys
class Hook:
    def find_spec(self, name, *_):
        if name == {module!r}:
            {action}
    def __del__(self):
        self is hook or signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, hook := Hook())
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled(car(), car(x=30.0, cls="汽车")).to_csv("labels.csv", index=False)
    predicted(car(), car(x=30.0, cls="汽车")).to_csv("good.csv", index=False)
    predicted(car(x=70.0)).to_csv("bad.csv", index=False)


def bevlens(*arguments, before="", stdout=subprocess.PIPE, **env):
    command = [sys.executable, "-c", before + RUN, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | env)


def test_output_in_cp1252_is_spelled_plainly(tmp_path):
    done = bevlens("eval", "labels.csv", "good.csv", "--json", "out.json", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0 and b"IoU >= 0.5" in done.stdout and rb"\u6c7d\u8f66" in done.stdout
    assert "汽车" in json.loads((tmp_path / "out.json").read_bytes())["boxes"]["classes"]


def test_a_closed_pipe_stops_neither_the_files_nor_the_gate(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    flags = ["--max-drop", "0.1", "--json", "out.json"]
    done = bevlens("compare", "labels.csv", "bad.csv", "good.csv", *flags, stdout=writer)
    os.close(writer)
    assert done.returncode == 0 and b"Error" not in done.stderr
    assert json.loads((tmp_path / "out.json").read_bytes())["gate"]["passed"]


def test_a_full_disk_is_status_3():
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = bevlens("--help", stdout=full)
    assert done.returncode == 3 and done.stderr.startswith(b"Error: standard output cannot be written: No space")
    result = CliRunner().invoke(app, ["eval", "labels.csv", "good.csv", "--json", "/dev/full"])
    assert result.exit_code == 3 and "No space left" in result.stderr


@pytest.mark.parametrize(
    ("module", "action", "number"),
    [
        ("typer", "signal.raise_signal(signal.SIGINT)", signal.SIGINT),
        ("numpy", "signal.raise_signal(signal.SIGTERM)", signal.SIGTERM),
        ("numpy", "Hook()", signal.SIGINT),  # in a finaliser
    ],
)
def test_an_interrupt_is_silent_at_any_moment(module, action, number):
    done = bevlens("eval", "labels.csv", "good.csv", before=AT_IMPORT.format(module=module, action=action))
    assert (done.returncode, done.stderr) == (128 + number, b"")


@pytest.mark.parametrize(
    ("error", "message"),
    [(MemoryError(), "not enough memory"), (EOFError("x"), "EOFError"), (KeyError("k"), "KeyError")],
)
def test_the_unexpected_is_status_3(monkeypatch, error, message):
    def load(*arguments, **named):
        raise error

    monkeypatch.setattr(study, "load", load)
    result = CliRunner().invoke(app, ["eval", "labels.csv", "good.csv"])
    assert result.exit_code == 3 and message in result.stderr and "Traceback" not in result.stderr
