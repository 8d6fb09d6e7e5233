import json
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from driving import BEVLENS, free_port
from scenes import car, labelled, predicted

from bevlens.dashboard.cli.main import main
from bevlens.metrics import evaluate, load
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import Mark


@pytest.fixture
def files(tmp_path):
    labelled(car(), car(x=-10.0), car(x=40.0, cls="[red]bus\x1b[2J")).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car(x=11.0), car(x=-10.0, yaw=3.14, score=0.4)).to_csv(tmp_path / "model.csv", index=False)
    return tmp_path / "labels.csv", tmp_path / "model.csv"


@pytest.fixture
def bevlens(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bevlens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("flags", "counts"),
    [
        ([], (2, 0, 1)),
        (["--iou", "0.7"], (1, 1, 2)),
        (["--distance", "0.5"], (1, 1, 2)),
        (["--angle", "30"], (1, 1, 2)),
        (["--angle", "30", "--angle-method", "axis"], (2, 0, 1)),
        (["--score", "0.5"], (1, 0, 2)),
        (["--range", "30"], (2, 0, 0)),
        (["--range", "1e200"], (2, 0, 1)),
        (["--sector", "-35:35", "--class", "Car"], (1, 0, 0)),
    ],
)
def test_flags_set_thresholds_and_subsets(bevlens, files, flags, counts):
    code, out, err = bevlens("eval", *files, *flags, "--json", "-")
    summary = json.loads(out)["boxes"]["summary"]
    assert (code, (summary["tp"], summary["fp"], summary["fn"])) == (0, counts)
    assert ("subset" in err) == ("--range" in flags or "--sector" in flags)


def test_json_equals_python_and_tables_keep_names_as_text(bevlens, files, tmp_path):
    code, out, _ = bevlens("eval", *files, "--iou", "0.7", "--json", tmp_path / "out.json")
    assert code == 0 and "BEV IoU ≥ 0.7" in out and "[red]bus" in out and "\x1b" not in out
    assert json.loads((tmp_path / "out.json").read_text()) == evaluate(*files, iou=0.7).to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--iou", "50"], "iou"),
        (["--iou", "nan"], "iou"),
        (["--iou", "0.5", "--distance", "2"], "both given"),
        (["--chamfer", "1"], "does not apply"),
        (["--protocol", "nope"], "nuscenes"),
        (["--class", "tram"], "no class 'tram'"),
        (["--range", "far"], "--range"),
        (["--run", "other"], "no run 'other'"),
    ],
)
def test_bad_flags_exit_with_a_message(bevlens, files, flags, message):
    code, out, err = bevlens("eval", *files, *flags)
    assert (code, out) == (2, "") and message in err


def test_a_class_that_the_subset_lacks_has_a_row_only_with_all(bevlens, files):
    out, everything = (bevlens("eval", *files, "--range", "30", *more)[1] for more in ([], ["--all"]))
    assert "Boxes, 1 frame (" in out and "[red]bus" not in out and "[red]bus" in everything


def test_the_version_is_printed(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bevlens", "--version"])
    main()
    assert capsys.readouterr().out == f"bevlens {version('bevlens')}\n"


def test_an_input_is_never_overwritten(bevlens, files):
    before = files[1].read_bytes()
    assert bevlens("eval", *files, "--json", files[1])[0] == 2
    assert files[1].read_bytes() == before


def test_view_ends_with_the_message_for_bad_input(files):
    command = [BEVLENS, "view", files[0], files[0].with_name("absent.csv"), "--no-browser", "--port", str(free_port())]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 2 and "absent.csv" in finished.stderr


@pytest.mark.parametrize(("arguments", "unwanted"), [(["--help"], "numpy"), (["eval"], "streamlit")])
def test_commands_import_only_what_they_need(files, arguments, unwanted):
    script = (
        "import atexit, sys, bevlens.dashboard.cli.main as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    )
    finished = subprocess.run(
        [sys.executable, "-c", script, *arguments, *files], capture_output=True, text=True, check=True
    )
    assert "typer" in finished.stdout.split() and unwanted not in finished.stdout.split()


def test_the_table_of_objects_has_the_projects_marks(bevlens, files, tmp_path):
    project = tmp_path / "bevlens.toml"
    project.write_text('format = 1\nmarks = "m.sqlite"\n[labels]\nboxes = "labels.csv"\n[runs.a]\nboxes = "model.csv"')
    MarkStore(tmp_path / "m.sqlite").set(
        load(project).run().tasks["boxes"], "label", 2, Mark("label error", "x"), "ana"
    )
    bevlens("eval", project, "--objects", tmp_path / "objects.csv")
    marked = pd.read_csv(tmp_path / "objects.csv").dropna(subset="verdict")
    assert marked[["x", "verdict", "note", "reviewer"]].values.tolist() == [[40, "label error", "x", "ana"]]


def test_a_report_is_not_written_under_the_name_of_another_format(bevlens, files, tmp_path):
    code, _, err = bevlens("report", *files, "-o", tmp_path / "report.pdf")
    assert code == 2 and "the report is HTML" in " ".join(err.split()) and not (tmp_path / "report.pdf").exists()
