import shutil
import tomllib

import pytest
from tuned_scenes import synthetic_labels, synthetic_run

from bevlens.dashboard.report.inputs import LocalPaths
from bevlens.demo_data import DEMOS
from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.evaluation import plain
from bevlens.metrics.project.export import exported_toml, save_toml

OPTIONS = {"iou": 0.3, "angle": 8, "score": 0.1 + 0.2, "nms": 0.6, "classes": {"van": {"iou": 0.6, "score": 0.55}}}
SUBSET = Subset(scenes=("s1", "s2"), range_m=(0, 40))
SOURCES = '[labels]\npath = "./labels.csv"  # from the vendor\n[runs.old]\npath = "old.csv"\nowner = "us"\n'
LAYOUTS = {
    "tables": f"""# top
mine = 1
{SOURCES}
[thresholds.boxes]  # tuned in May
distance = 2.0  # why two
score = 0.4  # why this
# about vans
[thresholds.boxes.classes.car]  # about cars
score = 0.9
[subset]
classes = [
  "car",  # only these
]
[notes]
text = "keep"
""",
    "inline": "mine = 1 # top\nthresholds = {boxes = {distance = 2.0, classes = {car = {score = 0.9}}}} # why\n"
    + SOURCES,
    "dotted": "mine = 1\nthresholds.boxes.distance = 2.0 # why\nthresholds.boxes.classes.car.score = 0.9\n" + SOURCES,
    "scattered": "mine = 1\n[thresholds.boxes.classes.car]\nscore = 0.9 # cars\n"
    f"{SOURCES}[thresholds.boxes]\ndistance = 2.0 # why\n",
}


@pytest.fixture
def folder(tmp_path):
    labels = synthetic_labels(0, scenes=3)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    for seed, name in enumerate(("old", "new")):
        synthetic_run(labels, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


def on_page(study, run=None):
    result = study.run(run).tasks["boxes"].score(OPTIONS, SUBSET)
    return {"boxes": result.options}, plain(result.summary())


def reloaded(path):
    return evaluate(path).to_dict()["boxes"]["summary"]


def test_export_of_command_line_inputs_reproduces_the_figures_from_anywhere(folder, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder)
    study = load("labels.csv", "old.csv", "new.csv")
    options, summary = on_page(study, "new")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "download.toml").write_text(exported_toml(study, options, SUBSET, run="new"))
    saved = [save_toml(place / "bevlens.toml", study, options, SUBSET, run="new") for place in (folder, elsewhere)]
    moved = shutil.copytree(folder, elsewhere / "moved")
    monkeypatch.chdir(elsewhere)
    assert [reloaded(path) for path in (*saved, "download.toml", moved)] == [summary] * 4
    written = tomllib.loads(saved[0].read_text())
    assert (written["format"], written["labels"]) == (1, {"path": "labels.csv"})


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_saving_keeps_other_keys_and_comments(folder, layout, newline):
    path = folder / "bevlens.toml"
    path.write_text(LAYOUTS[layout], "utf-8-sig", newline=newline)
    options, summary = on_page(study := load(path))
    save_toml(path, study, options, SUBSET)
    text = path.read_text()
    assert reloaded(path) == summary
    assert all(line[line.index("#") :] in text for line in LAYOUTS[layout].splitlines() if "#" in line)
    written = tomllib.loads(text)
    assert (written["mine"], written["runs"]["old"]["owner"], written["labels"]["path"]) == (1, "us", "./labels.csv")
    assert "distance" not in written["thresholds"]["boxes"]
    assert save_toml(path, study, options, SUBSET).read_text() == text
    save_toml(path, study, {"boxes": {"iou": 0.5}})
    assert reloaded(path) == evaluate(folder / "labels.csv", folder / "old.csv").to_dict()["boxes"]["summary"]


def test_saving_command_line_inputs_onto_their_project_file_keeps_its_title_and_other_tasks(folder):
    path = folder / "bevlens.toml"
    path.write_text(f'title = "May"\n{SOURCES}[thresholds.polylines]\nchamfer = 0.5\n')
    save_toml(path, load(folder / "labels.csv", folder / "old.csv"), {"boxes": {"iou": 0.7}})
    written = tomllib.loads(path.read_text())
    assert (written["title"], written["thresholds"]) == ("May", {"polylines": {"chamfer": 0.5}, "boxes": {"iou": 0.7}})


def test_protocol_and_conventions_are_written(folder):
    declared = {"boxes": {"yaw_unit": "degrees"}}
    study = load(folder / "labels.csv", folder / "old.csv", protocol="nuscenes", conventions=declared)
    written = tomllib.loads(exported_toml(study, {}))
    assert (written["protocol"], written["runs"]["old"]["conventions"]) == ("nuscenes", declared)


@pytest.mark.parametrize("demo", DEMOS)
def test_every_demo_is_reproduced(demo, tmp_path):
    study = load(DEMOS[demo])
    before = evaluate(study, run="candidate")
    options = {name: part.settings for name, part in before.tasks.items()}
    assert evaluate(save_toml(tmp_path / "a.toml", study, options, run="candidate")).to_dict() == before.to_dict()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.csv", None, "ends in .toml"),
        ("a.toml", "not = = toml", "left as it is"),
        ("a.toml", "format = 2", "newer bevlens"),
        ("a.toml", SOURCES.replace("old.csv", "new.csv"), "other labels or predictions"),
        ("absent/a.toml", None, "cannot be written"),
    ],
)
def test_a_refused_save_changes_nothing(folder, name, text, message):
    if text:
        (folder / name).write_text(text)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=message):
        save_toml(folder / name, load(folder / "labels.csv", folder / "old.csv"), {})
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_files_of_a_map_are_written_like_other_paths(folder):
    (folder / "bevlens.toml").write_text(f'{SOURCES}[stmap]\nmask = "masks/lane.png"\n')
    study = load(folder)
    saved = save_toml(folder / "bevlens.toml", study, {}).read_text()
    for text in (saved, LocalPaths(study).settings(study.run(), {}, Subset())):
        assert tomllib.loads(text)["stmap"] == {"mask": "masks/lane.png"}
