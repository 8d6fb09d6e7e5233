import json
import sys

import pytest
from scenes import car, labelled, predicted

from bevlens.dashboard.cli.main import main

NAME = "![x](y)|<b>"
CARS = [car(frame=f"f{number}", x=10.0 * place, cls=NAME) for number in range(2) for place in range(5)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    labelled(*CARS).to_csv("labels.csv", index=False)
    for name, boxes in {"good": CARS, "poor": CARS[1:], "partial": CARS[:5]}.items():
        predicted(*boxes).to_csv(f"{name}.csv", index=False)

    def bevlens(line):
        monkeypatch.setattr(sys, "argv", ["bevlens", "compare", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *(stream.decode() for stream in capsysbinary.readouterr())

    return bevlens


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("labels.csv good.csv poor.csv", 0, "Newly broken: 1."),
        ("labels.csv good.csv poor.csv --max-drop 0.01", 1, "poor: boxes mAP fell by 0.1000"),
        ("labels.csv good.csv good.csv poor.csv --max-drop 0", 1, "1 of 2 checks"),
        ("labels.csv poor.csv good.csv --max-drop 0", 0, "Gate passed"),
        ("labels.csv good.csv poor.csv --max-drop 0.01 --range 5:50", 0, "Only a subset"),
        ("labels.csv good.csv partial.csv --max-drop 1", 2, "partial lacks 1 of 2 (f1)"),
        ("labels.csv good.csv partial.csv --max-drop 0.1 --allow-different-frames", 1, "fell by 0.5000"),
        ("labels.csv good.csv", 2, "needs two runs"),
        ("labels.csv good.csv poor.csv --max-drop 5", 2, "max_drop"),
        ("labels.csv good.csv poor.csv --markdown poor.csv", 2, "one of the inputs"),
    ],
)
def test_exit_status(run, line, status, said):
    code, out, err = run(line)
    assert code == status and said in out + err


def test_json_stands_alone_on_standard_output(run):
    code, out, err = run("labels.csv good.csv poor.csv --max-drop 0.01 --iou 0.7 --json -")
    document = json.loads(out)
    assert (code, document["gate"]["passed"], document["boxes"]["settings"]["iou"]) == (1, False, 0.7)
    assert document["boxes"]["candidates"]["poor"]["headline"]["difference"] == pytest.approx(-0.1)
    assert "mAP fell" in err


def test_rules_come_from_the_project_file_and_names_stay_text_in_markdown(run, tmp_path):
    (tmp_path / "bevlens.toml").write_text(
        'labels.path = "labels.csv"\nruns.a.path = "good.csv"\nruns.b.path = "poor.csv"\ngate.boxes.classes."*" = 0.05'
    )
    code, out, _ = run(". --markdown -")
    assert code == 1 and "**Gate failed: 1 of 1 checks.**" in out
    assert r"| !\[x\](y)\|\<b\> | 1.000 | 0.900 | −0.100 |" in out
    assert run(". --run b --run a")[0] == 0
