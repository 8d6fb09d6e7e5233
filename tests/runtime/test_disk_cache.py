import os
import pickle
import shutil
import threading
import time

import numpy as np
import pytest
from PIL import Image
from scenes import car, labelled, predicted

from bevlens.demo_data import DEMOS
from bevlens.metrics import evaluate, load
from bevlens.metrics.protocols import nuscenes
from bevlens.metrics.readers import plain_tables
from bevlens.metrics.readers.boxes import nuscenes_submission, nuscenes_tables
from bevlens.metrics.readers.grids import layouts as grid_layouts
from bevlens.metrics.readers.polylines import maptr
from bevlens.metrics.runtime import disk_cache
from bevlens.metrics.runtime.files import is_there, read_bytes
from bevlens.metrics.scoring.grids import boundaries
from bevlens.metrics.scoring.grids import measured as measured_grids
from bevlens.metrics.scoring.objects import measured as measured_objects
from bevlens.metrics.scoring.objects import polylines


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "LEAST_BYTES", 1)
    monkeypatch.setattr(disk_cache, "folder", lambda: tmp_path / "cache")
    start = threading.Thread.start

    def start_and_wait_for_a_writer(thread):
        start(thread)
        if thread.name == disk_cache.WRITER:
            thread.join()

    monkeypatch.setattr(threading.Thread, "start", start_and_wait_for_a_writer)
    return tmp_path / "cache"


@pytest.fixture
def files(tmp_path):
    labelled(car()).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car()).to_csv(tmp_path / "model.csv", index=False)
    time.sleep(0.1)
    return tmp_path / "labels.csv", tmp_path / "model.csv"


def found(files):
    return evaluate(*files)["boxes"].summary["tp"]


def test_a_second_load_reads_nothing_and_gives_the_same_metrics(shared, monkeypatch):
    inputs = [
        (shared / "nuscenes_synthetic", shared / "nuscenes_synthetic/results.json"),
        (shared / "maptr-av2/gt.json", shared / "maptr-av2/pred.json"),
        *((path,) for path in DEMOS.values()),
    ]
    first = [evaluate(*paths).to_dict() for paths in inputs]
    for reader in (maptr, nuscenes_submission, nuscenes_tables, plain_tables):
        monkeypatch.delattr(reader, "read")
    monkeypatch.delattr(measured_grids, "tally")
    monkeypatch.delattr(boundaries, "_histogram")
    monkeypatch.delattr(measured_objects, "same_class_neighbours")
    monkeypatch.delattr(polylines, "chamfer")
    monkeypatch.delattr(nuscenes, "average_precision")
    assert [evaluate(*paths).to_dict() for paths in inputs] == first


def test_a_change_that_keeps_size_and_modification_time_is_seen(files, cache):
    assert found(files) == 1 and any(cache.iterdir())
    before = files[0].stat()
    labelled(car(x=30.0)).to_csv(files[0], index=False)
    os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files[0].stat().st_size == before.st_size and found(files) == 0


def test_kept_measures_follow_conventions_and_protocols(files, tmp_path):
    labelled(car(y=5.0)).to_csv(files[0], index=False)
    predicted(car(y=-5.0)).to_csv(files[1], index=False)
    project = tmp_path / "bevlens.toml"
    time.sleep(0.1)

    def found_with(lines):
        project.write_text(f'labels.path = "labels.csv"\n[runs.model]\npath = "model.csv"\n{lines}')
        return found([project])

    assert [found_with(""), found_with('conventions.boxes.axes = "x,-y"'), found_with("")] == [0, 1, 0]
    official = [evaluate(*files, protocol=name)["boxes"].official.summary for name in ("nuscenes", "av2")]
    assert ["NDS" in summary for summary in official] == [True, False]


def test_the_classes_of_unnamed_grids_are_found_once_and_follow_a_change(tmp_path, monkeypatch):
    def classes(*values):
        for side in ("labels", "model") if values else ():
            (tmp_path / side).mkdir(exist_ok=True)
            np.save(tmp_path / side / "a.npy", np.array([values], np.uint8))
        time.sleep(0.1)
        return list(evaluate(tmp_path / "labels", tmp_path / "model")["occupancy"].classes.index)

    assert classes(0, 0, 2, 3) == ["2", "3"] and classes(0, 0, 2, 4) == ["2", "4"]
    monkeypatch.delattr(grid_layouts, "_present")
    assert classes() == ["2", "4"]


def test_kept_counts_tell_a_palettes_colours_from_its_indices(tmp_path):
    def pixels(declared):
        project = f'[labels]\nmasks = "a.png"\n[runs.model]\nmasks = "a.png"\n[masks]\nclasses = ["a", "b"]\n{declared}'
        (tmp_path / "bevlens.toml").write_text(project)
        return list(evaluate(tmp_path)["masks"].classes["tp"])

    image = Image.fromarray(np.array([[0, 0, 0, 255]], np.uint8))
    image.putpalette(np.arange(256)[::-1].repeat(3).tolist())
    image.save(tmp_path / "a.png")
    time.sleep(0.1)
    assert pixels("values = [0, 255]") == [3, 1]
    assert pixels("colours = [[0, 0, 0], [255, 255, 255]]") == [1, 3]


def test_a_new_version_does_not_use_old_entries(files, cache, monkeypatch):
    found(files)
    entries = len(list(cache.iterdir()))
    monkeypatch.setattr(disk_cache, "_version", lambda: "next")
    assert found(files) == 1 and len(list(cache.iterdir())) == 2 * entries > 0


def test_damaged_and_doctored_entries_are_passed_over(files, cache, tmp_path):
    class Doctored:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    found(files)
    for turn, entry in enumerate(cache.iterdir()):
        entry.write_bytes(entry.read_bytes()[:-1] if turn % 2 else pickle.dumps(Doctored()))
    assert found(files) == 1 and not (tmp_path / "ran").exists()


def test_it_is_bounded_and_not_required(files, cache, monkeypatch):
    found(files)
    room = max(entry.stat().st_size for entry in cache.iterdir())
    shutil.rmtree(cache)
    monkeypatch.setattr(disk_cache, "MOST_BYTES", room)
    assert found(files) == 1 and 0 < sum(entry.stat().st_size for entry in cache.iterdir()) <= room
    shutil.rmtree(cache)
    cache.write_text("not a folder")
    assert found(files) == 1


def test_no_damaged_byte_changes_a_value(files, cache):
    def fetched():
        return disk_cache.cached_by_files("what", files, lambda: np.arange(1.0, 30.0))[0].tolist()

    fetched()
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for place in range(0, len(whole), 3):
        entry.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert fetched() == list(range(1, 30))


def test_a_side_file_that_a_reader_finds_for_itself_is_followed(files, tmp_path):
    side, seen = tmp_path / "classes.txt", []

    def read():
        return read_bytes(side) if is_there(side) else b"none"

    for content in (None, b"car", b"bus"):
        if content:
            side.write_bytes(content)
            time.sleep(0.1)
        value, key = disk_cache.cached_by_files("what", files, read)
        assert disk_cache.cached_by_files("what", files, pytest.fail) == (value, key)
        seen.append(key.get("derived", value.upper))
    assert seen == [b"NONE", b"CAR", b"BUS"]


def test_a_table_is_read_back_although_its_reader_used_a_cached_property():
    table = load(labelled(car()), predicted(car())).labels["boxes"]
    assert len(table.by_frame[0]) == 1
    key = disk_cache.CacheKey("a", 1)
    key.get("table", lambda: table)
    assert key.get("table", lambda: pytest.fail("it was worked out again")).center.tolist() == table.center.tolist()
