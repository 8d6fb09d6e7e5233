import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from bevlens.dashboard.cli.main import app
from bevlens.demo_data import SETS
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError


def stmap(*arguments):
    return CliRunner().invoke(app, ["stmap", *map(str, arguments)], catch_exceptions=False)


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
    with pytest.raises(InputError, match="is one of the inputs"):
        stmap(image, "--mask", "road.mask.png", "-o", ".")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scanline", "1,2 3"], "points of 2 numbers"),
        (["--threshold", "20"], "threshold"),
        (["--method", "magic"], "method"),
        (["--calibration", "0,0,0,0 1,0,1,0 0,1,0,1 1,1,1,1"], "needs a scanline"),
    ],
)
def test_a_bad_flag_is_explained(image, flags, message):
    with pytest.raises(InputError, match=message):
        stmap(image, *flags)
