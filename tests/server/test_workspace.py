import io
import os
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest
from scenes import car, labelled, predicted
from small_sets import OWN_SETS, saved

from bevlens.dashboard import uploads, workspace
from bevlens.metrics import InputError, study
from bevlens.metrics.fleet import scenes
from bevlens.metrics.project.export import save_toml
from bevlens.metrics.runtime import outputs, progress, reads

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
    real_load = scenes.load

    def load(project, **options):
        if "slow" in project.runs:
            held.loads += 1
            progress.report("Reading slow.csv", 0.5)
            held.started.set()
            held.finish.wait()
        return real_load(project, **options)

    monkeypatch.setattr(scenes, "load", load)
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


SEQUENCE = b"1,1,10,10,20,40,1,1,1\n2,1,12,10,20,40,1,1,1\n"
MOT = {"labels/s/gt/gt.txt": SEQUENCE, "predictions/s.txt": b"1,1,10,10,20,40,0.9,-1,-1,-1\n"}
ZONES = b'{"type": "Polygon", "coordinates": [[[90, 90], [99, 90], [99, 99], [90, 90]]]}'
RULED = {
    "labels.csv": labelled(car()).to_csv(index=False).encode(),
    "run.csv": predicted(car()).to_csv(index=False).encode(),
    "zones.geojson": ZONES,
    "bevlens.toml": b'labels.path = "labels.csv"\nruns.a.path = "run.csv"\nrules.boxes.zones = "zones.geojson"\n',
}


@pytest.fixture
def watched(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "_WATCH_EVERY_S", -1)
    return lambda files: tuple(map(str, saved(files, tmp_path)))


@pytest.mark.parametrize(
    ("files", "name", "changed"),
    [
        (MOT, "labels/s/gt/gt.txt", None),
        (MOT, "labels/t/gt/gt.txt", "labels/t"),
        (OWN_SETS["yolo"], "classes.txt", None),
        (OWN_SETS["kitti"], "predictions/000777.txt", None),
        (RULED, "zones.geojson", None),
    ],
)
def test_an_edit_or_a_new_file_is_noticed_at_any_depth_and_in_side_files(watched, tmp_path, files, name, changed):
    loaded = workspace.opened(watched(files))
    assert loaded.is_current
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    with (tmp_path / name).open("a") as file:
        file.write("\n")
    assert loaded.changed_files() == [tmp_path / (changed or name)]


def test_an_export_raises_no_alarm_but_is_read_on_reopening(watched, tmp_path):
    paths = watched(RULED)
    loaded = workspace.opened(paths)
    for iou in (0.6, 0.7):
        save_toml(tmp_path / "bevlens.toml", loaded.study, {"boxes": {"iou": iou}})
    assert loaded.changed_files() == []
    assert workspace.opened(paths).study.project.thresholds["boxes"]["iou"] == 0.7


def test_other_kinds_of_file_in_a_folder_raise_no_alarm(watched, tmp_path):
    loaded = workspace.opened(watched(OWN_SETS["kitti"]))
    for name in ("bevlens.toml", "report.html", "objects.csv", ".hidden.txt"):
        (tmp_path / "predictions" / name).write_text("")
    assert loaded.is_current


def test_no_output_replaces_a_side_file(watched, tmp_path):
    paths = watched(OWN_SETS["yolo"])
    (tmp_path / "classes.txt").write_text("car\nbus\n")
    with reads.recording(), pytest.raises(InputError, match="one of the inputs"):
        study.load(*paths)
        outputs.write(tmp_path / "classes.txt", "lost")


def test_an_upload_outlasts_its_session_until_newer_ones_replace_it(monkeypatch):
    def uploaded():
        return uploads.Upload([(name, io.BytesIO(RULED[name])) for name in ("labels.csv", "run.csv")])

    monkeypatch.setattr(uploads, "_latest", deque(maxlen=1))
    upload = uploaded()
    paths = uploads.kept(upload.paths).paths
    del upload
    assert list(workspace.opened(paths).study.runs) == ["run"]
    in_use, newer = uploads.kept(paths), uploaded()
    uploads.kept(newer.paths)
    assert Path(paths[0]).exists()
    del in_use
    with pytest.raises(InputError, match="uploads are gone"):
        uploads.find(paths)
    assert not Path(paths[0]).exists()


def test_an_upload_cannot_name_the_servers_files(watched, tmp_path):
    watched(RULED)
    project = f'labels.path = "{tmp_path}/labels.csv"\nruns.a.path = "{tmp_path}/run.csv"'
    upload = uploads.Upload([("bevlens.toml", io.BytesIO(project.encode()))])
    with pytest.raises(InputError, match=r"cannot be a bevlens\.toml"):
        workspace.opened(upload.paths)
