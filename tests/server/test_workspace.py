import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest
from scenes import car, labelled, predicted

from bevlens.dashboard import workspace
from bevlens.metrics import InputError, study
from bevlens.metrics.runtime import progress

PATIENCE_S = 60


@pytest.fixture
def files(tmp_path):
    def written(name):
        labelled(car()).to_csv(tmp_path / f"{name}-labels.csv", index=False)
        predicted(car()).to_csv(tmp_path / f"{name}.csv", index=False)
        return str(tmp_path / f"{name}-labels.csv"), str(tmp_path / f"{name}.csv")

    return written


@pytest.fixture
def slow(files, monkeypatch):
    """A tab whose load stands still halfway, until `finish` is set."""
    held = SimpleNamespace(paths=files("slow"), started=Event(), finish=Event(), loads=0)
    real_load = study.load

    def load(project, **options):
        if "slow" in project.runs:
            held.loads += 1
            progress.report("Reading slow.csv", 0.5)
            held.started.set()
            held.finish.wait()
        return real_load(project, **options)

    monkeypatch.setattr(study, "load", load)
    with ThreadPoolExecutor() as held.tabs:
        try:
            held.first = held.tabs.submit(workspace.opened, held.paths)
            assert held.started.wait(PATIENCE_S)
            yield held
        finally:
            held.finish.set()


def test_a_tab_does_not_wait_for_other_files(slow, files):
    loaded = slow.tabs.submit(workspace.opened, files("quick")).result(PATIENCE_S)
    assert list(loaded.study.runs) == ["quick"]
    assert not slow.first.done()


def test_a_tab_waits_for_the_same_files_and_sees_their_progress(slow):
    steps = []

    def on_step(*step):
        steps.append(step)
        slow.finish.set()

    with progress.listening(on_step):
        loaded = workspace.opened(slow.paths)
    assert steps[0] == ("Reading slow.csv", 0.5)
    assert loaded is slow.first.result()
    assert slow.loads == 1


def test_a_failed_load_can_be_tried_again(files):
    paths = files("run")
    predicted(car(width=-1.0)).to_csv(paths[1], index=False)
    with pytest.raises(InputError, match="width"):
        workspace.opened(paths)
    assert list(workspace.opened(files("run")).study.runs) == ["run"]


def test_a_replaced_file_is_noticed_even_with_its_old_size_and_date(files, tmp_path):
    paths, path, other = files("run"), tmp_path / "run.csv", tmp_path / "other.csv"
    loaded, before = workspace.opened(paths), path.stat()
    assert workspace.opened(paths) is loaded
    other.write_text(path.read_text().replace("car", "bus"))
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(path)
    assert not loaded.is_current
    assert workspace.opened(paths) is not loaded
