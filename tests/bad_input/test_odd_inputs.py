import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from sensor_sets import sensors_of
from small_sets import BOXES, CUT_SETS, GRID, OWN_SETS, PROJECT, npz, saved, written

from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.study import load

TABLE = pd.read_csv(io.StringIO(BOXES)).drop(columns="track")


def counts(labels, predictions, task="boxes"):
    evaluation = evaluate(labels, predictions)
    evaluation.to_dict()
    summary = {name.lower(): value for name, value in evaluation[task].summary.items()}
    return summary["tp"], summary["fp"], summary["fn"]


@pytest.mark.parametrize(
    "table",
    [
        TABLE[:1],
        TABLE.assign(length=1e8, width=1e8),
        TABLE.assign(length=1e-3, width=1e-3),
        pd.concat([TABLE[:1]] * 200),
        pd.concat([TABLE[:1]] * 300).assign(frame=range(300), **{"class": range(300)}),
    ],
    ids=["one box", "huge", "tiny", "one spot", "a class per frame"],
)
def test_odd_boxes_match_themselves(table):
    assert counts(table, table) == (len(table), 0, 0)


def test_without_predictions_every_label_is_missed():
    assert counts(TABLE, TABLE[:0]) == (0, 0, 4)


@pytest.mark.parametrize("wrap", [lambda line: line, lambda line: shapely.MultiLineString([line])])
@pytest.mark.parametrize("options", [{}, {"byte_order": 0, "flavor": "iso"}, {"include_srid": True}])
def test_a_long_line_in_wkb_is_not_taken_for_a_nested_one(wrap, options):
    line = shapely.set_srid(wrap(shapely.LineString(np.linspace([0, 0, 0], [20, 5, 1], 1000))), 4326)
    table = pd.DataFrame([{"frame": 1, "class": "divider", "geometry": shapely.to_wkb(line, **options), "score": 1}])
    assert counts(table, table, "polylines") == (1, 0, 0)


@pytest.mark.parametrize("name", ["maptr", "hdmap", "openlane", "coco", "voc", "yolo", "kitti", "nuscenes", "av2"])
def test_sides_in_the_wrong_order_are_named_as_such(name, tmp_path, request):
    files = OWN_SETS.get(name) or CUT_SETS[name](request.getfixturevalue("shared"))
    with pytest.raises(InputError, match=r"(?i)labels (come )?first"):
        evaluate(*reversed(saved(files, tmp_path)))


@pytest.mark.parametrize(
    ("name", "path", "content", "message"),
    [
        ("csv", "labels.csv", BOXES.encode() + b"1,\xb0\n", "row 6: this is not UTF-8"),
        ("json_lines", "labels.jsonl", OWN_SETS["json_lines"]["labels.jsonl"] + b'{"\xf8": 1}', "labels.jsonl"),
        ("project", "bevlens.toml", PROJECT.replace("truth", "~$truth").encode(), "no such file"),
        ("project", "bevlens.toml", PROJECT.replace("= 10", "= " + "9" * 5000).encode(), "cannot be read as TOML"),
        ("json_lines", "labels.jsonl", TABLE.to_json(orient="records").encode(), "as JSON Lines"),
    ],
    ids=["short row", "key", "tilde", "long number", "JSON list"],
)
def test_what_a_parser_trips_over_is_named(name, path, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        evaluate(*saved(OWN_SETS[name] | {path: content}, tmp_path))


@pytest.mark.parametrize(("name", "path"), [("occ3d", "predictions/a.npz"), ("label_maps", "predictions/a.png")])
@pytest.mark.parametrize("content", [None, b"", npz(arr_0=GRID)], ids=["gone", "emptied", "replaced"])
def test_a_grid_that_changes_after_loading_gives_a_message(name, path, content, tmp_path):
    study = load(*saved(OWN_SETS[name], tmp_path))
    (tmp_path / path).unlink()
    if content is not None:
        (tmp_path / path).write_bytes(content)
    task = next(iter(study.run().tasks.values()))
    with pytest.raises(InputError, match=path):
        evaluate(study).to_dict(), task.cells(0)


def test_a_sweep_that_is_cut_after_loading_gives_a_message(tmp_path):
    sweep = written(lambda file: np.save(file, np.ones((5, 3))))
    labels = load(*saved(OWN_SETS["project"] | {"lidar/0.npy": sweep}, tmp_path)).labels["boxes"]
    assert len(sensors_of(labels, {"lidar": tmp_path / "lidar"}).lidar("0")) == 5
    (tmp_path / "lidar/0.npy").write_bytes(sweep[:-8])
    with pytest.raises(InputError, match=r"0\.npy: is damaged"):
        sensors_of(labels, {"lidar": tmp_path / "lidar"}).lidar("0")


@pytest.mark.parametrize("form", ["wkt", "wkb"])
def test_a_polygon_with_many_holes_is_not_taken_for_a_nested_one(form):
    holes = [shapely.box(x, 1, x + 0.1, 2).exterior for x in np.linspace(1, 24, 150)]
    polygon = shapely.Polygon(shapely.box(0, 0, 25, 3).exterior, holes)
    table = pd.DataFrame([{"frame": 1, "class": "crossing", "geometry": getattr(polygon, form), "score": 1}])
    assert counts(table, table, "polylines") == (151, 0, 0)


@pytest.mark.parametrize(
    ("name", "path", "clean", "saved_as"),
    [
        ("mot", "predictions.txt", b"1,1,50", b"1.00E+00,1E0,50"),
        ("coco", "labels.json", b'"iscrowd": 0', b'"iscrowd": 0.0'),
        ("coco", "labels.json", b'"car"', b'" car "'),
    ],
)
def test_another_spelling_gives_the_same_metrics(name, path, clean, saved_as, tmp_path):
    files = OWN_SETS[name]
    assert clean in files[path]
    expected = evaluate(*saved(files, tmp_path)).to_dict()
    assert evaluate(*saved(files | {path: files[path].replace(clean, saved_as)}, tmp_path)).to_dict() == expected


def test_waymo_files_in_the_wrong_order_are_named_as_such(shared):
    with pytest.raises(InputError, match="Labels come first"):
        evaluate(shared / "waymo_objects/fake_predictions.bin", shared / "waymo_objects/fake_ground_truths.bin")


def test_mot_files_in_the_wrong_order_are_named_as_such(tmp_path):
    files = {"a.txt": b"1,1,50,20,30,40,1,1,0.8\n", "b.txt": b"1,1,50,20,30,40,0.9,-1,-1,-1\n"}
    labels, tracker = saved(files, tmp_path)
    with pytest.raises(InputError, match="Labels come first"):
        evaluate(tracker, labels)
    for pair in ((labels, tracker), (labels, labels), (tracker, tracker)):
        assert "tracks" in evaluate(*pair).to_dict()


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(("start", "field"), [(b"x,1", "frame"), (b",1", "frame"), (b"1.5,1", "frame"), (b"1,?", "id")])
def test_a_fault_at_the_start_of_a_mot_file_is_named(tmp_path, side, start, field):
    paths = saved(OWN_SETS["mot"], tmp_path)
    paths[side].write_bytes(start + paths[side].read_bytes()[3:])
    with pytest.raises(InputError, match=f"{paths[side].name}, row 1, field {field}"):
        evaluate(*paths)


def test_tables_in_the_wrong_order_are_named_as_such():
    with pytest.raises(InputError, match=r"field score: .* labels first"):
        evaluate(TABLE, TABLE.drop(columns="score"))


@pytest.mark.parametrize("name", ["voc", "yolo", "grids"])
def test_one_file_of_a_folder_points_to_the_folder(name, tmp_path):
    labels, predictions = saved(OWN_SETS[name], tmp_path)
    with pytest.raises(InputError, match="give their folder"):
        evaluate(next(labels.iterdir()), predictions)


@pytest.mark.parametrize("paths", [["a\0b", "c"], ["a" * 5000], ["a" * 5000, "c"]], ids=["NUL", "long", "long labels"])
def test_an_impossible_path_gives_a_message(paths):
    with pytest.raises(InputError):
        evaluate(*paths)


@pytest.mark.parametrize("options", [{}, {"byte_order": 0}, {"flavor": "iso"}, {"byte_order": 0, "flavor": "iso"}])
@pytest.mark.parametrize("width", [2, 3])
def test_a_geometry_may_hold_a_hundred_collections(width, options):
    def table(levels):
        shape = shapely.LineString(np.eye(3)[:, :width])
        for _ in range(levels):
            shape = shapely.GeometryCollection([shape])
        return pd.DataFrame([{"frame": 1, "class": "a", "geometry": shapely.to_wkb(shape, **options), "score": 1}])

    assert counts(table(100), table(1), "polylines") == (1, 0, 0)
    with pytest.raises(InputError, match="row 1, field geometry"):
        load(table(101), table(1))


@pytest.mark.parametrize("name", ["voc", "sustechpoints", "kitti", "yolo"])
def test_a_suffix_in_capitals_is_read(name, tmp_path):
    (first, content), *others = OWN_SETS[name].items()
    files = {first: content, f"labels/2{Path(first).suffix.upper()}": content, **dict(others)}
    (labels,) = load(*saved(files, tmp_path)).labels.values()
    assert len(labels) == len(labels.frames) == 2


def test_names_of_layers_that_are_not_utf8_get_a_message(tmp_path):
    files = OWN_SETS["grids"] | {"labels/layers.txt": "road\nFußweg\n".encode("latin-1")}
    files["labels/a.npy"] = written(lambda file: np.save(file, np.ones((2, 8, 8), bool)))
    with pytest.raises(InputError, match=r"layers.txt, row 2: is not UTF-8"):
        load(*saved(files, tmp_path))


@pytest.mark.parametrize("name", ["sustechpoints", "labelcloud"])
def test_a_typed_class_may_have_spaces_around_it_but_not_be_empty(name, tmp_path):
    def paths(typed):
        return saved(
            OWN_SETS[name] | {"labels/1.json": OWN_SETS[name]["labels/1.json"].replace(b"Car", typed)}, tmp_path
        )

    assert counts(*paths(b" Car ")) == (1, 0, 0)
    with pytest.raises(InputError, match=r"1\.json, frame 1, row 1, field \w+: the box has no class"):
        load(*paths(b""))
