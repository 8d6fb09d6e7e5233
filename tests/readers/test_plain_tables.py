import json

import numpy as np
import pandas as pd
import pytest
import shapely

from bevlens.metrics import InputError, evaluate
from bevlens.metrics.readers import recognition
from bevlens.metrics.readers.plain_tables import from_dataframe, read_frames
from bevlens.metrics.readers.source import Source
from tests.scenes import car, counts, labelled, predicted

HEADER = "frame,class,x,y,length,width,yaw"
CLEAN = f"{HEADER}\n000123,NA,10.5,0,4,2,0.25\n000124,行人,-3,1.125,1,1,0\n"


@pytest.fixture
def read(tmp_path):
    def table(content, name="labels.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return recognition.read(Source(tmp_path / name, is_labels=True))[0]

    return table


@pytest.fixture
def convert(tmp_path):
    return lambda frame: from_dataframe(pd.DataFrame(frame), Source(tmp_path, is_labels=True))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (CLEAN, [2, 3]),
        (CLEAN.rstrip(), [2, 3]),
        (CLEAN.replace(",", ";").replace(".", ","), [2, 3]),
        (CLEAN.replace(",", "\t"), [2, 3]),
        (CLEAN.replace(",", " , "), [2, 3]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3]),
        (CLEAN.replace(HEADER, "Frame ID, Label ,X (m),Y,L,W,Heading"), [2, 3]),
        ("Export, 3 May\n\n" + CLEAN.replace("\n0", "\n\n,,,,,,\n  \n0"), [7, 11]),
        (CLEAN.replace("\n", ",,\n"), [2, 3]),
    ],
)
def test_a_file_as_people_save_it(read, text, rows):
    boxes = read(text)
    assert list(boxes.frames.ids[boxes.frame]) == ["000123", "000124"]
    assert list(boxes.class_names) == ["NA", "行人"]
    assert np.c_[boxes.center[:, :2], boxes.yaw].tolist() == [[10.5, 0, 0.25], [-3, 1.125, 0]]
    assert (list(boxes.row), boxes.extra, boxes.has_height) == (rows, {}, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-3", "far"), "row 3, field x: found 'far'"),
        (CLEAN.replace("-3", ""), "frame 000124, row 3, field x"),
        (CLEAN.replace("-3", '"1,234"').replace("10.5", "10"), "row 3, field x: found '1,234'"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("-3", "1.234,5"), "row 3, field x: found '1.234,5'"),
        (CLEAN.replace("NA", ""), "row 2, field class: the cell is empty"),
        (CLEAN.replace("width", "W").replace(",2,", ",0,"), "row 2, field W"),
        ("Title\n" + CLEAN + "\n1,car,2\n", "row 6: found 3 cells"),
        (CLEAN.replace("yaw", "angle"), "field yaw: this column is missing"),
        (CLEAN.replace("yaw", "Category"), "'class' and 'Category' both mean class"),
        (CLEAN.encode("gbk"), "row 3, field class: .*UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"PAR1 cut short", "cannot be read"),
        (json.dumps(car()) + "\n\n" + json.dumps(car(x="far")), "row 3, field x"),
        (json.dumps(car()) + '\n{"frame": \n', "row 2: each line"),
        ('frame,class,geometry\n1,a,"LINESTRING (0 0, 1 1)"\n1,a,POINT (0 0)', "row 3, field geometry"),
        ('frame,class,points\n1,a,"[[0,0],[1,1]]"\n1,a,"[[0,0],[1"', "row 3, field points"),
        ('frame,class,points\n1,a,"[[0,0],[1,1]]"\n1,a,"[[0,0],[1]]"', "row 3, field points"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_each_file_type_keeps_ids_and_further_columns(tmp_path, suffix):
    stamp, path = 315969904359876001, tmp_path / f"labels.{suffix}"
    frame = labelled(
        *(car(frame=stamp + n, Weather=w, num_lidar_pts=n, score=0.1) for n, w in ((1, "rain"), (0, "dry")))
    )
    writers = {"csv": frame.to_csv, "parquet": frame.to_parquet}
    writers.get(suffix, lambda path: frame.to_json(path, orient="records", lines=True))(path)
    (boxes,) = recognition.read(Source(path, is_labels=True))
    assert list(boxes.frames.ids) == [str(stamp), str(stamp + 1)]
    assert {name: list(column) for name, column in boxes.extra.items()} == {
        "weather": ["rain", "dry"],
        "lidar_points": [1, 0],
    }
    assert list(boxes.score) == [1, 1]


def test_frames_go_by_scene_and_then_by_number(convert):
    boxes = convert([car(frame=frame, log=log) for log, frame in (("b", 10), ("a", 9), ("b", 9))])
    assert list(boxes.frames.names) == ["b/9", "b/10", "a/9"]
    assert list(boxes.frame) == [1, 2, 0]
    assert list(convert([car(frame="z"), car(frame="a")]).frames.ids) == ["z", "a"]


def test_a_class_keeps_its_commonest_spelling(convert):
    assert convert([car(cls="CAR"), car(), car(), car(cls="Bus")]).classes == ("Bus", "car")


def test_a_box_without_z_stands_on_the_ground(convert):
    assert convert(labelled(car(height=3)).drop(columns="z")).center[0, 2] == 1.5


@pytest.mark.parametrize("text", ["", f"{HEADER},score", f"{HEADER}\r\n"])
def test_a_model_may_find_nothing(tmp_path, text):
    (tmp_path / "model.csv").write_text(text)
    assert counts(evaluate(labelled(car()), tmp_path / "model.csv")["boxes"]) == (0, 0, 1)


def test_one_folder_may_hold_both_sides(tmp_path):
    labelled(car()).to_csv(tmp_path / "a.csv")
    predicted(car(), car(x=30)).to_parquet(tmp_path / "b.parquet")
    (tmp_path / "notes.csv").write_text("frame,weather\nf1,rain\n")
    assert counts(evaluate(tmp_path, tmp_path)["boxes"]) == (1, 1, 0)


RING = [[0, 0], [4, 0], [4, 4.5], [0, 0]]


@pytest.mark.parametrize(
    "cell",
    [
        RING,
        np.array(RING),
        json.dumps(RING),
        str([tuple(point) for point in RING]),
        "LINESTRING (0 0, 4 0, 4 4.5, 0 0)",
        "POLYGON ((0 0, 4 0, 4 4.5, 0 0))",
        "MULTIPOLYGON (((0 0, 4 0, 4 4.5)))",
        shapely.Polygon(RING),
        shapely.Polygon(RING).wkb,
    ],
)
def test_each_way_to_write_a_line(convert, cell):
    lines = convert([{"frame": 1, "class": "crossing", "geometry": cell}] * 2)
    assert [lines.points(n).tolist() for n in range(2)] == [RING, RING]


def test_a_list_of_frames(tmp_path):
    (tmp_path / "frames.csv").write_text("Frame;Scene;Time;Weather\n007;a;0,5;rain\n008;a;1;\n")
    frames = read_frames(tmp_path / "frames.csv")
    assert (list(frames.ids), frames.scenes) == (["007", "008"], ("a",))
    assert {name: list(each) for name, each in frames.extra.items()} == {"time": [0.5, 1], "weather": ["rain", None]}
