import json

import numpy as np
import pandas as pd
import pytest
from scenes import counts

from bevlens.demo_data import SETS
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.study import load

LABELS = SETS / "traffic" / "labels.csv"
ARTERIAL = ["O_Zone", "D_Zone", "Int_ID", "Section_ID", "Direction", "Movement"]


def written(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def portal(table, location="i-80"):
    return table.iloc[:, :14].assign(**dict.fromkeys(ARTERIAL, "NA")).join(table.iloc[:, 14:]).assign(Location=location)


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(LABELS).query("Vehicle_ID <= 4")


def test_the_portal_sample_is_read_in_metres(shared):
    folder = shared / "ngsim_us101_portal"
    expected = json.loads((folder / "expected.json").read_text())
    tracks = load(*[folder / "trajectories.csv"] * 2).labels["tracks"]
    assert (len(tracks), len(set(tracks.extra["track"]))) == (expected["rows"], expected["tracks"])
    assert tracks.along_m[[0, -1]] == pytest.approx(expected["local_y_first_last_m"])
    assert np.ptp(tracks.frame) * tracks.context["frame_s"] == pytest.approx(expected["duration_s"])


@pytest.mark.parametrize(
    "saved",
    [
        lambda table: table.to_csv(index=False, header=False),
        lambda table: table.to_string(index=False, header=False),
        lambda table: table.to_string(index=False),
        lambda table: "\ufeffI-80\r\n\r\n" + table.to_csv(index=False, header=False, sep=";", decimal=","),
        lambda table: table.rename(columns=str.lower).iloc[::-1, ::-1].to_csv(sep="\t"),
        lambda table: portal(table).to_csv(index=False),
        lambda table: portal(table).to_csv(index=False, header=False),
        lambda table: portal(table).iloc[:, :-1].to_string(index=False, header=False),
        lambda table: table.assign(Global_Time="1.7E+12").to_csv(index=False),
        lambda table: pd.concat([table, table.head(2)]).to_csv(index=False),
    ],
)
def test_every_ngsim_layout_gives_the_same_tracks(tmp_path, table, saved):
    part = evaluate(table, written(tmp_path / "tracks.txt", saved(table)))["tracks"]
    assert (*counts(part), part.summary["mae_m"], part.summary["MOTA"]) == (4, 0, 0, 0, 1)


def test_vehicle_ids_start_afresh_in_each_place_and_period(table):
    later = table.assign(Global_Time=table["Global_Time"] + 900_000, Local_Y=table["Local_Y"] + 500)
    labels = pd.concat([portal(table), portal(later), portal(table, "us-101").eval("Global_Time = Global_Time + 1e9")])
    result = evaluate(labels, later)["tracks"].result
    assert result.scenes()["tp"].to_dict() == {
        "i-80 2023-11-14T22:13": 0,
        "i-80 2023-11-14T22:28": 4,
        "us-101 2023-11-26T12:00": 0,
    }


def test_a_missing_size_leaves_whole_trajectories_and_says_so(table):
    evaluation = evaluate(table, table.assign(v_Width=table["v_Width"].mask(table.index == 2)))
    assert "MOTA" not in evaluation["tracks"].summary
    assert evaluation.warnings[0].startswith("predictions, row 3 lacks Local_X, v_Length or v_Width")


def test_the_clock_gives_the_frame_rate(table):
    tracks = load(table.assign(Global_Time=table["Frame_ID"] * 40), table).labels["tracks"]
    assert tracks.context["frame_s"] == 0.04


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,far", "row 3, field Local_Y: found 'far'"),
        ("1,2,", "row 3, field Local_Y: found no valid value"),
        ("1,2.5,9", "row 3, field Frame_ID: found 2.5"),
        ("1,1,9", "row 3, field Vehicle_ID: 1 is in this frame twice"),
    ],
)
def test_a_bad_ngsim_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        load(LABELS, written(tmp_path / "tracks.csv", "Vehicle_ID,Frame_ID,Local_Y", "1,1,5", row))


@pytest.mark.parametrize("lines", [[], ["Vehicle_ID,Frame_ID,Local_Y,Lane_ID"]])
def test_an_empty_ngsim_file_misses_every_vehicle(tmp_path, table, lines):
    assert counts(evaluate(table, written(tmp_path / "tracks.csv", *lines))["tracks"]) == (0, 0, 4)


@pytest.mark.parametrize(("sequence", "false"), [("MOT17-02", 3), ("MOT20-01", 2)])
def test_only_distractors_excuse_a_prediction(tmp_path, sequence, false):
    kinds = [(1, 1), (0, 7), (0, 3), (0, 1), (0, 6)]  # pedestrian, static person, car, skipped, cart
    labels = [f"1,{n},{100 * n},0,50,90,{counted},{kind},1" for n, (counted, kind) in enumerate(kinds)]
    written(tmp_path / "train" / sequence / "gt" / "gt.txt", *labels)
    written(tmp_path / "run" / f"{sequence}.txt", *(f"1,{n},{100 * n},0,50,90,1,-1,-1,-1" for n in range(5)))
    assert counts(evaluate(tmp_path / "train", tmp_path / "run")["tracks"]) == (1, false, 0)


def test_sequences_pair_by_name_and_an_empty_file_misses_everything(tmp_path):
    for name in ("east", "west"):
        written(tmp_path / "train" / name / "gt" / "gt.txt", "1,1,0,0,50,90,1,1,1")
    written(tmp_path / "run" / "data" / "east.txt")
    for name in ("west", "north"):
        written(tmp_path / "run" / "data" / f"{name}.txt", "1 4 0 0 50 90 0.3 -1 -1 -1")
    evaluation = evaluate(tmp_path / "train", tmp_path / "run")
    assert evaluation["tracks"].result.scenes()["tp"].to_dict() == {"east": 0, "west": 1}
    assert any("not scored: north" in text for text in evaluation.warnings)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1,1,0,0,5,9,1", "", "2,1,0,x,5,9,1"], "row 3, field top: found 'x'"),
        (["1,1,0,0,5,9,1", "2,1,0,0,-5,9,1"], "row 2, field width"),
        (["1,1,0,0,5,9,1", "2,1,0,0"], "row 2, field"),
        (["1,1,0,0,5,9,1", "2,1,0,0,5,9,1,1,1"], "line 2"),
        (["1,1,0,0,5,9,1", "1,1,9,0,5,9,1"], "row 2, field id: 1 is in this frame twice"),
        (["1,-1,0,0,5,9,1"], "detections, not tracks"),
    ],
)
def test_a_bad_mot_row_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"run.txt.*{message}"):
        load(written(tmp_path / "gt.txt", "1,1,0,0,5,9,1"), written(tmp_path / "run.txt", *rows))


def test_a_plain_table_of_numbers_is_not_taken_for_tracks(tmp_path):
    path = written(tmp_path / "boxes.csv", "frame,class,x,y,length,width,yaw,score", "1,2,10,0,4,2,0,1")
    assert load(path, path).tasks == ["boxes"]


@pytest.mark.parametrize("rest", [",5,5,9,9,1", ",0" * 16])
def test_faulty_first_rows_are_not_taken_for_a_title(tmp_path, rest):
    (tmp_path / "gt.txt").write_text("".join(f"{first},{first}{rest}\n" for first in ("?", "?", 1, 2)))
    with pytest.raises(InputError, match="row 1"):
        evaluate(tmp_path / "gt.txt", tmp_path / "gt.txt")
