"""A table from the disk cache is the table in the files, whatever has happened to them since."""

import shutil
import threading

import pytest
from small_sets import CUT_SETS, KITTI, OWN_SETS, saved

from bevlens.metrics import evaluate
from bevlens.metrics.readers.boxes import av2, kitti, mmdet3d, openpcdet, waymo
from bevlens.metrics.readers.images import coco, voc, yolo
from bevlens.metrics.readers.tracks import mot, ngsim
from bevlens.metrics.runtime import disk_cache
from bevlens.metrics.study import load

READERS = {"kitti": kitti, "kitti_tracking": kitti, "coco": coco, "voc": voc, "yolo": yolo, "mot": mot, "ngsim": ngsim}
READERS |= {"av2": av2, "waymo": waymo, "mmdet3d": mmdet3d, "openpcdet": openpcdet}
PNG = OWN_SETS["label_maps"]["labels/a.png"]
YOLO = OWN_SETS["yolo"] | {"labels/a.png": PNG}
COCO_PROJECT = b'[labels]\nimages = "labels.json"\n[runs.a]\nimages = "predictions.json"\n'


@pytest.fixture(autouse=True)
def eager_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "LEAST_BYTES", 1)
    monkeypatch.setattr(disk_cache, "folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(disk_cache, "_is_settled", lambda changed_ns: True)


def metrics(paths):
    study = load(*paths)
    result = evaluate(study).to_dict(), [len(labels.frames) for labels in study.labels.values()]
    for thread in threading.enumerate():
        if thread.name == disk_cache.WRITER:
            thread.join()
    return result


@pytest.mark.parametrize("name", READERS)
def test_a_second_opening_reads_nothing_and_gives_the_same(name, tmp_path, request, monkeypatch):
    paths = saved(OWN_SETS.get(name) or CUT_SETS[name](request.getfixturevalue("shared")), tmp_path / "data")
    first = metrics(paths)
    monkeypatch.delattr(READERS[name], "read")
    assert metrics(paths) == first


CHANGES = {
    "changed file": (OWN_SETS["kitti"], "predictions/000001.txt", f"{KITTI} 0.9\n{KITTI} 0.95\n".encode()),
    "added file": (OWN_SETS["voc"], "labels/b.xml", OWN_SETS["voc"]["labels/a.xml"]),
    "removed file": (YOLO | {"labels/b.txt": YOLO["labels/a.txt"]}, "labels/b.txt", None),
    "seqmap": (OWN_SETS["kitti_tracking"], "labels/val.seqmap", b"0000 empty 000000 000009\n"),
    "class list": (YOLO, "labels/classes.txt", b"bus\n"),
    "picture": (YOLO, "labels/a.png", None),
    "image sizes": (YOLO, "labels/image_sizes.csv", b"image,width,height\na,640,480\n"),
    "labels' classes": (OWN_SETS["coco"], "labels.json", OWN_SETS["coco"]["labels.json"].replace(b"car", b"lorry")),
    "conventions": (
        OWN_SETS["coco"] | {"bevlens.toml": COCO_PROJECT},
        "bevlens.toml",
        COCO_PROJECT + b'conventions.images.box_format = "xyxy"\n',
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed(change, tmp_path):
    files, name, content = CHANGES[change]
    paths = saved(files, tmp_path / "data")
    before = metrics(paths)
    if content is None:
        (tmp_path / "data" / name).unlink()
    else:
        (tmp_path / "data" / name).write_bytes(content)
    after = metrics(paths)
    shutil.rmtree(tmp_path / "cache")
    assert after == metrics(paths) != before
