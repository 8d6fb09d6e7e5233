import io
import sys
from functools import partial

import pandas as pd
import pytest
from scenes import car, labelled, predicted, scored

from bevlens.dashboard.cli.main import main
from bevlens.demo_data import SETS
from bevlens.metrics import InputError, evaluate
from bevlens.metrics.analysis.object_table import object_table
from bevlens.metrics.analysis.table_files import table_bytes, write_objects


def table_of(labels, predictions, **options):
    return object_table(scored(labels, predictions, **options)["boxes"].result)


def test_every_object_has_a_row_with_its_partner_and_measurements():
    predictions = [car(x=22, score=0.5), car(x=11, track=4), car(x=50, score=0.1)]
    table = table_of([car(track="a"), car(x=20, track="b")], predictions, score=0.3)
    text = table_bytes([table[["side", "row", "outcome", "cause", "partner_row", "position_error_m"]]]).decode()
    assert text.replace('"', "").splitlines()[1:] == [
        "prediction,1,FP,position,2,2",
        "prediction,2,TP,,1,1",
        "prediction,3,cut,,,",
        "label,1,TP,,2,1",
        "label,2,FN,position,1,2",
    ]
    assert table["iou"].tolist()[:2] == pytest.approx([1 / 3, 0.6])
    assert table["track"].tolist()[3:] == ["a", "b"]


def test_cells_that_start_like_a_formula_stay_text():
    table = table_of([car(cls="=1+1", frame="@f", y=-3, outcome="mine")], []).assign(**{"+note": "-cmd"})
    row = pd.read_csv(io.BytesIO(table_bytes([table]))).iloc[0]
    assert [row[name] for name in ("class", "frame", "'+note", "y")] == ["'=1+1", "'@f", "'-cmd", -3]
    assert (row["outcome"], row["outcome_column"]) == ("FN", "mine")
    assert pd.read_parquet(io.BytesIO(table_bytes([table], ".parquet")))["class"][0] == "=1+1"


@pytest.mark.parametrize(
    ("name", "read"), [("objects.csv", partial(pd.read_csv, low_memory=False)), ("objects.PARQUET", pd.read_parquet)]
)
def test_one_file_holds_several_tasks(tmp_path, name, read):
    evaluation = evaluate(SETS / "driving", score=0.3)
    write_objects([object_table(evaluation[task].result) for task in ("boxes", "polylines")], tmp_path / name)
    counts = read(tmp_path / name).value_counts(["task", "outcome"])
    for task in ("boxes", "polylines"):
        summary = evaluation[task].summary
        assert [counts[task, kind] for kind in ("TP", "FP", "FN")] == [2 * summary["tp"], summary["fp"], summary["fn"]]


@pytest.mark.parametrize(("name", "message"), [("objects.xlsx", ".csv or .parquet"), ("no/objects.csv", "written")])
def test_a_bad_path_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_objects([table_of([car()], [])], tmp_path / name)


def test_the_command_writes_the_table_but_never_over_an_input(tmp_path, monkeypatch):
    def status(target):
        monkeypatch.setattr(
            sys, "argv", ["bevlens", *map(str, ("eval", labels, run, "--angle", 30, "--objects", target))]
        )
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    labels, run, objects = (tmp_path / f"{name}.csv" for name in ("labels", "run", "objects"))
    labelled(car()).to_csv(labels, index=False)
    predicted(car(yaw=3.1)).to_csv(run, index=False)
    assert (status(run), status(objects)) == (2, 0)
    assert pd.read_csv(objects)[["outcome", "cause"]].values.tolist() == [["FP", "heading"], ["FN", "heading"]]
