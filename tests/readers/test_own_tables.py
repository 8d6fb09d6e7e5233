"""A team's own tables: other column names, GeoJSON, static maps, shards, archives and URLs."""

import json
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely

from bevlens.metrics import Evaluator, InputError, evaluate, load
from bevlens.metrics.readers.table_columns import MissingColumns
from tests.scenes import car, counts, labelled, predicted


def toml(folder, labels, run):
    (folder / "bevlens.toml").write_text("\n".join(["[labels]", *labels, "[runs.model]", *run]))
    return folder


HEADER = "frame,class,x,y,length,width,yaw,note\n"


def rows(*notes):
    return HEADER + "".join(f"{number},car,1,2,4,2,0,{note}\n" for number, note in enumerate(notes))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (rows("a", '"open', "b", "c"), 3),
        (rows("a", '"open', "b", '"fine"', "c"), 3),
        (rows("a", '"open', "b", '5"', "c"), 3),
        (rows('"two\nlines"', '"open', "b"), 3),
        (rows("a", "b", "c").replace("1,car", '1,"car'), 3),
        (rows('"open', *["b"] * 300_000), 2),
    ],
    ids=range(6),
)
def test_an_unclosed_quote_is_refused(tmp_path, text, row):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=rf"row {row}: a quote"):
        load(tmp_path / "labels.csv", predicted())


def test_a_cell_of_two_lines_is_no_row_for_having_a_row_s_commas(tmp_path):
    (tmp_path / "labels.csv").write_text(rows('"a, b"').replace("car", '"small\ncar"'))
    assert load(tmp_path / "labels.csv", predicted()).labels["boxes"].classes == ("small\ncar",)


def test_a_cell_may_hold_lines_and_quotes(tmp_path):
    (tmp_path / "labels.csv").write_text(rows('"one,\n""two"""', '5" tyre', "c"))
    assert list(load(tmp_path / "labels.csv", predicted()).labels["boxes"].extra["note"]) == [
        'one,\n"two"',
        '5" tyre',
        "c",
    ]


OWN = {"frame": "Bild", "class": "Art", "x": "vorn", "y": "links", "length": "Länge", "width": "Breite", "yaw": "Kurs"}
MAPPING = "{ " + ", ".join(f'{name} = "{header}"' for name, header in OWN.items()) + " }"


@pytest.fixture
def own(tmp_path):
    """Its column x is not the one that is meant."""
    table = labelled(car(frame="007"))[list(OWN)].rename(columns=OWN)
    table.assign(x=99).to_csv(tmp_path / "own.csv", sep=";", index=False)
    predicted(car(frame="007")).to_csv(tmp_path / "run.csv")
    return tmp_path


def test_unknown_columns_come_with_all_that_a_page_needs(own):
    with pytest.raises(MissingColumns, match=r"columns = \{ frame = ") as raised:
        load(own / "own.csv", own / "run.csv")
    error = raised.value
    assert (error.path, error.is_labels, error.columns) == (own / "own.csv", True, (*OWN.values(), "x"))
    assert (error.wanted["boxes"].needed, error.recognised) == (tuple(OWN), {"x": "x"})


@pytest.mark.parametrize("key", ["columns", "conventions.boxes.columns"])
@pytest.mark.parametrize("source", ["path", "boxes"])
def test_declared_columns_outrank_the_usual_names(own, key, source):
    evaluation = evaluate(toml(own, [f'{source} = "own.csv"', f"{key} = {MAPPING}"], ['path = "run.csv"']))
    assert counts(evaluation["boxes"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('columns = { x = "pos" }', "columns.x: has no column 'pos'"),
        ('columns = { pos = "x" }', "there is no column 'pos'"),
        ('columns = { geometry = "x" }', "and no polylines"),
        ('conventions.boxes.columns = "x"', "must be a table"),
    ],
)
def test_columns_that_cannot_take_effect_are_refused(own, line, message):
    with pytest.raises(InputError, match=message):
        load(toml(own, ['path = "run.csv"', line], ['path = "run.csv"']))


def geojson(path, *features):
    listed = [
        {"type": "Feature", "properties": about, "geometry": shape.__geo_interface__} for shape, about in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": listed}, indent=1))
    return path


PARTS = [[[0, 0], [9, 0]], [[0, 5], [9, 5], [9, 8]]]
NO_LINES = pd.DataFrame(columns=["frame", "class", "score", "geometry"])


def points(lines):
    return [lines.points(n).round(6).tolist() for n in range(len(lines))]


@pytest.mark.parametrize("name", ["map.geojson", "map.json", "map.csv", "map.parquet"])
def test_each_part_is_a_line(tmp_path, name):
    long = [[n, 1] for n in range(200)]
    shape, about, path = shapely.MultiLineString([*PARTS, long]), {"frame": 1, "class": "divider"}, tmp_path / name
    if "json" in name:
        geojson(path, (shape, about))
    elif "csv" in name:
        pd.DataFrame([about | {"geometry": shape.wkt}]).to_csv(path)
    else:
        pd.DataFrame([about | {"geometry": shape.wkb}]).to_parquet(path)
    assert points(load(path, NO_LINES).labels["polylines"]) == [*PARTS, long]


def test_longitude_and_latitude_are_refused(tmp_path):
    line = shapely.LineString([(11.5751, 48.1371), (11.5755, 48.1372)])
    with pytest.raises(InputError, match="longitude and latitude"):
        load(geojson(tmp_path / "map.geojson", (line, {"frame": 1, "class": "divider"})), NO_LINES)


def test_a_static_map_is_cut_to_each_frame(tmp_path):
    """The road runs north, and so does the vehicle in frame a. In frame b it looks east, along the square's side."""
    road, far = shapely.LineString([(502, 0), (502, 2000)]), shapely.LineString([(0, 0), (9, 0)])
    square = shapely.Polygon([(620, 1000), (640, 1000), (640, 1010), (620, 1010)])
    geojson(tmp_path / "map.geojson", *((shape, {"class": "edge"}) for shape in (road, square, far)))
    (tmp_path / "frames.csv").write_text(f"frame,ego_x,ego_y,ego_yaw\na,500,1000,{np.pi / 2}\nb,600,1000,0\nc,900,0,0")
    (tmp_path / "run.csv").write_text('frame,class,score,geometry\na,edge,1,"LINESTRING (-30 -2, 30 -2)"')
    labels, run = ['polylines = "map.geojson"', 'frames = "frames.csv"'], ['path = "run.csv"']
    lines = load(toml(tmp_path, labels, run)).labels["polylines"]
    assert points(lines) == [[[-30, -2], [30, -2]], [[30, 10], [20, 10], [20, 0], [30, 0]]]
    assert (list(lines.frames.ids), sum(lines.origin.left_out.values())) == (["a", "b", "c"], 1)
    assert counts(evaluate(tmp_path)["polylines"]) == (1, 0, 1)
    narrow = load(toml(tmp_path, [*labels, "conventions.polylines.window.x = [0, 10]"], run))
    assert points(narrow.labels["polylines"]) == [[[0, -2], [10, -2]]]
    with pytest.raises(InputError, match=r"field frame: .*ego_x"):
        load(tmp_path / "map.geojson", tmp_path / "run.csv")


CARS = [car(frame=1), car(frame=2), car(frame=2, x=30.0, cls="bus")]


def shards(folder, files):
    for name, boxes in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        predicted(*boxes).to_parquet(folder / name)
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize(
    ("files", "left_out"),
    [
        ({"rank0.parquet": CARS[:1], "rank1.parquet": CARS[1:], "rank2.parquet": []}, 0),
        ({"rank0.parquet": CARS, "rank1.parquet": [car(frame=1, x=10.001)]}, 1),
        ({"part-00000-c0.snappy.parquet": CARS[:2], "part-00001-c0.snappy.parquet": CARS[2:]}, 0),
        ({"0.parquet": CARS, "1.parquet": CARS[:1]}, 1),
        ({"monday.parquet": CARS[:1], "tuesday.parquet": CARS[1:]}, 0),
    ],
)
def test_shards_are_one_table(tmp_path, files, left_out):
    evaluation = evaluate(labelled(*CARS), shards(tmp_path, files))
    assert counts(evaluation["boxes"]) == (3, 0, 0)
    assert sum(evaluation.run.origins["boxes"].left_out.values()) == left_out


@pytest.mark.parametrize("name", ["construction_worker", "Frankfurt"])
def test_a_partition_is_no_rank_for_the_word_in_its_value(tmp_path, name):
    boxes = car(), car(cls=name, x=30)
    predicted(*boxes).to_parquet(tmp_path, partition_cols=["class"])
    assert counts(evaluate(labelled(*boxes), tmp_path)["boxes"]) == (2, 0, 0)


def test_partitions_give_their_columns(tmp_path):
    labelled(*CARS).to_parquet(tmp_path / "labels", partition_cols=["class", "frame"])
    assert counts(evaluate(tmp_path / "labels", predicted(*CARS))["boxes"]) == (3, 0, 0)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"baseline.parquet": CARS, "candidate.parquet": CARS}, "separate runs"),
        ({"a.parquet": CARS, "b.parquet": CARS}, "separate runs"),
        ({"postprocessed.parquet": CARS, "raw.parquet": CARS}, "separate runs"),
        ({"pillars_batch8.parquet": CARS, "second_batch8.parquet": CARS}, "separate runs"),
        ({"baseline.parquet": CARS, "part_a2.parquet": CARS}, "separate runs"),
        ({"part-0.parquet": CARS, "part-1.parquet": CARS, "notes.txt": []}, "nothing but Parquet"),
        ({"epoch=1/part-0.parquet": CARS, "epoch=2/part-0.parquet": CARS}, "separate runs"),
        (
            {"rank0.parquet": CARS[:1], "rank1.parquet": [CARS[1], car(frame=3, width=0.0)]},
            r"rank1\.parquet.*row 2, field width",
        ),
    ],
)
def test_faulty_shards_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load(labelled(*CARS), shards(tmp_path, files))


def test_a_zip_is_read_by_its_path(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("set/labels.csv", labelled(car()).to_csv())
        archive.writestr("set/model.csv", predicted(car()).to_csv())
    assert counts(evaluate(tmp_path / "both.zip", tmp_path / "both.zip")["boxes"]) == (1, 0, 0)
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr("labels.csv", labelled(car(x="far")).to_csv())
    with pytest.raises(InputError) as raised:
        load(tmp_path / "bad.zip", predicted())
    assert str(raised.value).startswith(f"{tmp_path}/bad.zip/labels.csv, row 2")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.zip", "both.zip"]


@pytest.mark.parametrize(
    ("content", "seems"),
    [
        (b'{"shapes": [], "imagePath": "a"}', "JSON with the keys shapes, imagePath"),
        (b"<?xml version='1.0'?>\n<annotations>", "XML with the root <annotations>"),
        (b"\x89HDF\r\n", "an HDF5 file"),
    ],
)
def test_an_unknown_file_is_described(tmp_path, content, seems):
    (tmp_path / "export").write_bytes(content)
    for path in (tmp_path / "export", tmp_path):
        with pytest.raises(InputError, match=f"{seems}.*frame, class, x, y"):
            load(path, predicted())


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def test_tables_at_a_url(tmp_path):
    labelled(*CARS).to_csv(tmp_path / "labels.csv")
    predicted(*CARS).to_parquet(tmp_path / "model.parquet")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            evaluation = evaluate(Path(f"{url}/labels.csv"), f"{url}/model.parquet")  # a command gives a Path
            assert (evaluation.run.name, counts(evaluation["boxes"])) == ("model", (3, 0, 0))
            project = toml(tmp_path, [f'boxes = "{url}/labels.csv"'], ['boxes = "model.parquet"'])
            assert counts(evaluate(project)["boxes"]) == (3, 0, 0)
            with pytest.raises(InputError, match=r"gone\.csv: found no table"):
                load(f"{url}/gone.csv?signature=secret", predicted())
        finally:
            server.shutdown()


def test_shards_at_a_url(tmp_path):
    folder = shards(tmp_path / "run", {"day=1/0.parquet": CARS[:1], "day=2/0.parquet": CARS[1:]})
    assert counts(evaluate(labelled(*CARS), folder.as_uri().replace("%3D", "="))["boxes"]) == (3, 0, 0)


def test_parquet_is_not_taken_for_text_of_numbers(tmp_path):
    """Its bytes hold the cell's line breaks."""
    labelled(car(note="\n1,2,3,4,5,6,1\n")).to_parquet(tmp_path / "labels.parquet", compression=None)
    assert counts(evaluate(tmp_path / "labels.parquet", predicted(car()))["boxes"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("columns", "has_order"), [({}, False), ({"time": range(4)}, True), ({"scene": list("abab")}, True)]
)
def test_tracks_need_an_order_where_a_scene_lies_in_several_shards(tmp_path, columns, has_order):
    """In order of time the id changes once. As the shards list the frames, it would change three times."""
    cars = [car(frame=token) for token in ("f3a", "9c", "b77e", "0d")]
    labels = labelled(*cars).assign(track=1, **columns)
    for rank in range(2):
        labels[rank::2].to_parquet(tmp_path / f"rank{rank}.parquet")
    evaluation = evaluate(tmp_path, predicted(*cars).assign(track=[1, 1, 2, 2], **columns))
    assert any("nothing tells their order" in text for text in evaluation.warnings) != has_order
    switches = evaluation["tracks"].summary["IDSW"] if "tracks" in evaluation else None
    assert switches == (None if not has_order else 2 if "scene" in columns else 1)


def test_float32_meets_the_thresholds_that_it_was_typed_as():
    labels = labelled(car(), car(x=40)).assign(occlusion=np.float32([0.1, 0.3]))
    predictions = predicted(car()).assign(score=np.float32(0.7))
    evaluation = evaluate(labels, predictions, score=0.7, rules={"boxes": {"ignore": [{"occlusion": 0.3}]}})
    assert counts(evaluation["boxes"]) == (1, 0, 0)


def test_a_single_flag_holds_for_its_frame_and_a_float32_score_for_its_decimals():
    evaluator, cars = Evaluator("boxes", score=0.7), {"boxes": [[10.0, 0, 1, 4, 2, 2, 0]], "labels": ["car"]}
    nothing = {"boxes": []}
    evaluator.update([cars, cars | {"ignore": True}], [cars | {"scores": np.float32([0.7])}, nothing])
    assert counts(evaluator.compute()["boxes"]) == (1, 0, 0)
