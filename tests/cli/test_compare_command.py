import json
import sys
from pathlib import Path

import pytest
from scenes import car, labelled, predicted

from bevlens.dashboard.cli.main import main
from bevlens.metrics import evaluate

NAME = "![x](y)|<b>"
CARS = [car(frame=f"f{number}", x=10.0 * place, cls=NAME) for number in range(2) for place in range(5)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    labelled(*CARS).to_csv("labels.csv", index=False)
    for name, boxes in {"good": CARS, "poor": CARS[1:], "partial": CARS[:5]}.items():
        predicted(*boxes).to_csv(f"{name}.csv", index=False)

    def bevlens(line, command="compare"):
        monkeypatch.setattr(sys, "argv", ["bevlens", command, *line.split()])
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
        ("labels.csv good.csv partial.csv --max-drop 0.9", 2, "partial lacks 1 of 2 (f1)"),
        ("labels.csv good.csv partial.csv --max-drop 0.1 --allow-different-frames", 1, "fell by 0.5000"),
        ("labels.csv good.csv", 2, "needs two runs"),
        ("labels.csv good.csv poor.csv --max-drop 1", 2, "One point of a metric such as mAP is 0.01"),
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


def store(*files, **options):
    document = evaluate(*(files or ("labels.csv", "good.csv")), **options).to_dict()
    Path("results.json").write_text(json.dumps(document))
    return document


def test_a_stored_result_gives_the_checks_of_its_predictions(run):
    store()
    stored, scored = (
        json.loads(run(f"labels.csv {name} poor.csv --max-drop 0.01 --json -")[1])
        for name in ("results.json", "good.csv")
    )
    assert stored["gate"] == scored["gate"] and not stored["gate"]["passed"]
    assert stored["boxes"]["candidates"]["poor"].keys() == scored["boxes"]["candidates"]["poor"].keys() - {"objects"}
    assert run("labels.csv results.json good.csv --max-drop 0")[0] == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("labels.csv results.json poor.csv --iou 0.7", "iou was 0.5 and is 0.7 here"),
        ("labels.csv results.json poor.csv --score 0.3", "score was not set and is 0.3 here"),
        ("labels.csv results.json poor.csv --protocol nuscenes", 'protocol was "none"'),
        ("labels.csv results.json poor.csv --range 25", "scores everything, but this comparison scores range"),
        ("poor.csv results.json poor.csv", "and these have 9"),
        ("moved.csv results.json poor.csv", "places or sizes differ"),
        ("labels.csv poor.csv results.json", "can only be the baseline"),
        ("labels.csv results.json poor.csv --json results.json", "input"),
        ("labels.csv results.json poor.csv --seed 3", "--seed and --allow-different-frames do not apply"),
        ("labels.csv results.json poor.csv --seed 0", "--seed and --allow-different-frames do not apply"),
    ],
)
def test_a_stored_result_of_other_labels_or_settings_is_refused(run, line, said):
    store()
    labelled(CARS[0] | {"y": 0.1}, *CARS[1:]).to_csv("moved.csv", index=False)
    code, _, err = run(line)
    assert code == 2 and said in err


def test_a_stored_result_outlasts_the_order_and_format_of_the_labels_and_needs_no_digest(run):
    document = store()
    labelled(*CARS[::-1]).to_parquet("labels.parquet")
    assert run("labels.parquet results.json poor.csv")[0] == 0
    assert document["boxes"].pop("labels_digest") == "976545967de8b50b"  # users keep it, so it must not change
    Path("results.json").write_text(json.dumps(document))
    assert run("labels.csv results.json poor.csv --max-drop 0.01")[0] == 1


@pytest.mark.parametrize(
    ("gate", "status", "said"),
    [
        ("boxes.metrics.recall = { min = 0.9, max_drop = 0 }", 0, "Gate passed: 1 of 1"),
        ("boxes.metrics.recall = { min = 0.95 }", 1, "recall is 0.9000; the floor is 0.95"),
        ("maxdrop = 0.1", 2, "Did you mean max_drop"),
        ("boxes.classes.cars = 0.1", 2, "class 'cars'"),
        ("boxes.metrics.Recall = { max_drop = 0.1 }", 2, "Did you mean recall"),
    ],
)
def test_eval_applies_floors_and_refuses_slips(run, gate, status, said):
    Path("bevlens.toml").write_text(f'labels.path = "labels.csv"\nruns.a.path = "poor.csv"\n[gate]\n{gate}')
    code, out, err = run(".", "eval")
    assert code == status and said in out + err


def test_a_name_that_is_official_and_live_means_the_official_one(run):
    labelled(car()).to_csv("labels.csv", index=False)
    predicted(car()).to_csv("good.csv", index=False)
    top = 'protocol = "nuscenes"\nlabels.path = "labels.csv"\nruns.a.path = "good.csv"\n'
    Path("bevlens.toml").write_text(top + '[gate.boxes.metrics]\nmAP = { min = 0.5 }\n"live.mAP" = { min = 0.5 }')
    code, out, _ = run(". --json -", "eval")
    checks = {
        each["figure"]: (round(each["candidate"], 6), each["passed"]) for each in json.loads(out)["gate"]["checks"]
    }
    assert (code, checks) == (1, {"nuScenes mAP": (0.1, False), "live mAP": (1, True)})


def test_turned_headings_and_wrong_velocities_fail_on_nds(run, shared):
    folder = shared / "nuscenes_mini"
    document = json.loads((folder / "results_fastbev.json").read_text())
    for box in (box for boxes in document["results"].values() for box in boxes):
        w, x, y, z = box["rotation"]
        box.update(rotation=[-z, -y, x, w], velocity=[9, 9])
    Path("turned.json").write_text(json.dumps(document))
    store(folder, folder / "results_fastbev.json")
    for baseline in (folder / "results_fastbev.json", "results.json"):
        code, out, _ = run(f"{folder} {baseline} turned.json --max-drop 0.001")
        said = " ".join(out.split())
        assert code == 1 and "nuScenes NDS fell by 0.08" in said and "No clear difference" not in said
        assert "NDS 0.417 → 0.331, mAOE" in said and "Heading error" in said


def test_a_limit_in_points_is_refused_since_no_run_could_fail_it(run):
    runs = 'labels.path = "labels.csv"\nruns.a.path = "good.csv"\nruns.b.path = "poor.csv"\n'
    for metric, status in (("mAP", 2), ("tp", 0)):
        Path("bevlens.toml").write_text(runs + f"gate.boxes.metrics.{metric} = {{ max_drop = 5 }}")
        assert run(".")[0] == status
