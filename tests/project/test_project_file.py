import pytest

from bevlens.metrics import InputError, evaluate
from tests.scenes import car, counts, labelled, predicted

LABELS = '[labels]\nboxes = "labels.csv"\n'
BOTH = LABELS + '[runs.model]\nboxes = "model.csv"\n'


@pytest.fixture
def project(tmp_path):
    labelled(car(), car(cls="bus", x=30)).to_csv(tmp_path / "labels.csv")
    predicted(car(x=11), car(cls="bus", x=31)).to_csv(tmp_path / "model.csv")

    def score(text, **options):
        (tmp_path / "bevlens.toml").write_bytes(text.encode())
        return evaluate(tmp_path, **options)

    return score


def test_thresholds_apply_by_class_and_give_way_to_arguments(project):
    text = BOTH + "[thresholds.boxes]\niou = 0.7\nclasses.bus.iou = 0.5\n"
    assert project(text)["boxes"].classes["tp"].to_dict() == {"bus": 1, "car": 0}
    assert counts(project(text, iou=0.5)["boxes"]) == (2, 0, 0)


def test_a_file_saved_on_windows(project):
    assert counts(project("\ufeff" + BOTH.replace("\n", "\r\n"))["boxes"]) == (2, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[labels", "bevlens.toml: cannot be read as TOML"),
        ("format = 2\n" + BOTH, "field format: .*newer"),
        (LABELS, "field runs: names no run"),
        (LABELS + "[runs.model]\nfps = 3", "field runs.model: names no file"),
        ('labels = "labels.csv"\nruns.model = "model.csv"', r'line \[labels\], and under it path = "labels.csv"'),
        ('runs.model = "model.csv"\n' + LABELS, r'line \[runs.model\], and under it path = "model.csv"'),
        (LABELS + '[runs]\n"v1.2" = "model.csv"', r'line \[runs."v1.2"\]'),
        ('runs = "model.csv"\n' + LABELS, r"line \[runs.my_model\]"),
        (LABELS + "[runs.model]\nboxes = 3", "field runs.model.boxes"),
        (LABELS + '[runs.model]\nboxes = "absent.csv"', "absent.csv: there is no such file"),
        (BOTH + "fps = -1", "field runs.model.fps"),
        (BOTH + 'conventions.size_order = "wlh"', "field runs.model.conventions.size_order: expected a task"),
        (BOTH + "[thresholds.boxes]\niou = 7", "boxes.*iou"),
        (BOTH + "[thresholds.boxes]\noverlap = 0.5", "overlap"),
        (BOTH + '[subset]\nclasses = ["tram"]', "no class 'tram'"),
        ('protocol = "mine"\n' + BOTH, "mine"),
        ('[labels]\nframes = "absent.csv"\n' + BOTH.removeprefix("[labels]\n"), "absent.csv"),
    ],
)
def test_a_fault_is_named(project, text, message):
    with pytest.raises(InputError, match=message):
        project(text)


def test_a_saved_subset_may_name_what_only_another_run_scores(project, tmp_path):
    (tmp_path / "map.csv").write_text('frame,class,points,score\nf9,divider,"[[0, 0], [9, 0]]",1\n')
    predicted(car(cls="tram")).to_csv(tmp_path / "other.csv")
    text = LABELS + 'polylines = "map.csv"\n[runs.model]\nboxes = "model.csv"\n[runs.other]\nboxes = "other.csv"\n'
    subset = '[subset]\nframes = ["f1", "f9"]\nclasses = ["car", "Divider", "tram"]\n'
    assert counts(project(text + subset)["boxes"]) == (1, 0, 0)
    with pytest.raises(InputError, match="there is no class 'dividr'"):
        project(text + subset.replace("Divider", "dividr"))


@pytest.mark.parametrize(
    ("run", "advice"), [('[runs.v1.2]\npath = "a"', "needs quotes"), ('[runs.a]\npath = "C:\\Users"', "paths with /")]
)
def test_a_dot_in_a_name_and_a_backslash_in_a_path_are_explained(tmp_path, run, advice):
    (tmp_path / "bevlens.toml").write_text(f'[labels]\npath = "labels.csv"\n{run}')
    with pytest.raises(InputError, match=advice):
        evaluate(tmp_path)
