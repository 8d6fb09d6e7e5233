import shutil
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from bevlens.dashboard.cli.main import app
from bevlens.demo_data import SETS
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.project.file import Project
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.stmap.traffic_map import map_of_project


def stmap(*arguments):
    return CliRunner().invoke(app, ["stmap", *map(str, arguments)], catch_exceptions=False)


def refusal(result):
    assert result.exit_code == 2
    return result.stderr


@pytest.fixture
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(SETS / "traffic" / "stmap.png", tmp_path / "road.png")


def test_nothing_is_written_unasked(image, tmp_path):
    assert "23 vehicles" in stmap(image).output
    assert list(tmp_path.iterdir()) == [image]


def test_the_tracks_file_is_scored_and_the_mask_gives_it_again(image, tmp_path):
    stmap(image, "--metres-per-row", 0.25, "-o", "out")
    names = ["road.map.png", "road.mask.png", "road.overlay.png", "road.tracks.csv"]
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == names
    lanes = evaluate(SETS / "traffic" / "labels.csv", "out/road.tracks.csv")["tracks"].classes
    assert lanes.loc["lane 1", ["tp", "fp"]].tolist() == [23, 0]
    stmap(image, "--metres-per-row", 0.25, "--mask", "out/road.mask.png", "-o", "again.csv")
    assert pd.read_csv("again.csv").equals(pd.read_csv("out/road.tracks.csv"))


def test_a_rank_chooses_dmd_and_a_map_without_a_scale_is_said_to_be_in_rows(image):
    output = stmap(image, "--rank", 3, "-o", "out").output
    assert "DMD eigenvalues" in output
    assert "counts the map's rows" in output


def test_an_input_is_never_overwritten(image):
    shutil.copy(image, "road.mask.png")
    assert "is one of the inputs" in refusal(stmap(image, "--mask", "road.mask.png", "-o", "."))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scanline", "1,2 3"], "points of 2 numbers"),
        (["--threshold", "20"], "threshold"),
        (["--method", "magic"], "method"),
        (["--rank", "0"], "rank"),
        (["--method", "median", "--rank", "2"], "--rank has no effect"),
        (["--first-metre", "0"], "--first-metre has no effect"),
        (["--scanline", "0,0 0,9"], "--scanline has no effect"),
        (["--calibration", "0,0,0,0 1,0,1,0 0,1,0,1 1,1,1,1"], "needs a scanline"),
    ],
)
def test_a_bad_flag_is_explained(image, flags, message):
    assert message in refusal(stmap(image, *flags))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("stmap road.png --model m --threshold 0.1", "threshold has no effect with a model"),
        ("stmap road.png --model m --rank 2", "rank has no effect with a model"),
        ("stmap road.png --mask road.png --threshold 0.1", "threshold has no effect with a mask"),
        ("stmap road.png --model m --mask road.png", "both given"),
        ("stmap road.png --model road.png", "pip install 'bevlens[net]'"),
        ("stmap . -o out", "one of the inputs"),
        ("stmap-train road.png -o m", "pip install 'bevlens[net]'"),
        ("stmap-train road.png -o road.png", "one of the inputs"),
        ("stmap-train road.png -o m --minutes nan", "--minutes"),
        ("stmap-train road.png -o m --widths 16", "--widths"),
    ],
)
def test_the_network_is_refused_where_it_cannot_work(image, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert message in refusal(CliRunner().invoke(app, arguments.split()))
    assert list(tmp_path.iterdir()) == [image]


def test_only_the_dashboard_takes_a_map_without_runs(image, tmp_path):
    (tmp_path / "bevlens.toml").write_text('[labels]\nstmap = "road.png"\n[stmap]\nlane = 3\n')
    assert map_of_project(Project.of(tmp_path, may_lack_side=True)).layout.lane == 3
    with pytest.raises(InputError, match="names no run"):
        evaluate(tmp_path)


@pytest.mark.parametrize(
    ("lines", "idle"),
    [
        ("rank = 2\nfirst_metre = 5", ["stmap.rank", "stmap.first_metre"]),
        ('mask = "road.png"\nthreshold = 0.1', ["stmap.threshold"]),
        ('rank = 2\nmethod = "dmd"\nfirst_metre = 5\nmetres_per_row = 1', []),
    ],
)
def test_a_saved_setting_without_effect_opens_with_a_warning(image, tmp_path, lines, idle):
    (tmp_path / "bevlens.toml").write_text(f'[labels]\nstmap = "road.png"\n[stmap]\n{lines}')
    assert [text.split()[1] for text in Project.of(tmp_path, may_lack_side=True).warnings] == idle
