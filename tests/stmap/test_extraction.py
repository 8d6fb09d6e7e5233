import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bevlens.demo_data import SETS
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.stmap.background import Modes
from bevlens.metrics.stmap.footage import read_image, read_mask
from bevlens.metrics.stmap.layout import Extraction, MapLayout
from bevlens.metrics.stmap.strands import trajectories
from bevlens.metrics.stmap.traffic_map import TrafficMap


@pytest.fixture(scope="module")
def tiles(shared):
    folder = shared / "stmap_i80"
    files = sorted((folder / "images").glob("*.png"))
    return {file.stem: (TrafficMap.read(file, MapLayout()), read_mask(folder / "labels" / file.name)) for file in files}


def strand_ious(tiles, settings):
    masks = [(traffic.mask(settings), truth) for traffic, truth in tiles.values()]
    return np.array([np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth) for mask, truth in masks])


def strand(columns=60, rows=200, speed=3, length=20, entry=0):
    front = speed * (np.arange(columns) - entry)
    row = np.arange(rows)[:, None]
    return (row < front) & (row >= front - length)


def test_rank_one_dmd_equals_pydmd(tiles, shared):
    expected = json.loads((shared / "stmap_i80" / "expected.json").read_text())["tiles"]
    for name, (traffic, _) in tiles.items():
        modes = traffic.modes(1)
        assert modes.eigenvalues[0] == pytest.approx(expected[name]["dmd_eigenvalue"], abs=1e-9)
        assert modes.background[[0, 255, 511]] == pytest.approx(expected[name]["dmd_background_rows_0_255_511"])


def test_settings_chosen_on_other_cameras_find_the_strands(tiles):
    grid = [Extraction(threshold=t, fill=fill) for t, fill in product((0.06, 0.07, 0.08, 0.1), (4, 8))]
    ious, camera = np.array([strand_ious(tiles, each) for each in grid]), np.array([name[:2] for name in tiles])
    held_out = [ious[ious[:, camera != c].mean(axis=1).argmax(), camera == c] for c in set(camera)]
    assert np.concatenate(held_out).mean() >= 0.83
    assert grid[ious.mean(axis=1).argmax()] == Extraction()


def test_the_default_background_measures_better_than_dmd(tiles):
    best_dmd = max(strand_ious(tiles, Extraction("dmd", threshold=t)).mean() for t in (0.08, 0.1, 0.12))
    assert strand_ious(tiles, Extraction()).mean() > best_dmd


def test_dmd_finds_a_known_oscillation_and_the_road_beneath_it():
    row, column = np.arange(64)[:, None], np.arange(400)
    road = 100 + row
    grey = np.rint(road + 60 * np.sin(0.5 * row - 0.3 * column)).astype(np.uint8)
    modes = Modes.of(np.dstack([grey] * 3), 3)
    assert sorted(np.angle(modes.eigenvalues)) == pytest.approx([-0.3, 0, 0.3], abs=1e-3)
    assert modes.background == pytest.approx(road[:, 0] / 255, abs=0.005)


@pytest.mark.parametrize("method", ["median", "dmd"])
@pytest.mark.parametrize("grey", [0, 120])
def test_an_empty_road_has_no_tracks(method, grey):
    traffic = TrafficMap(np.full((40, 50, 3), grey, np.uint8))
    assert traffic.ngsim_table(Extraction(method, rank=5)).empty


def test_the_front_edge_is_followed_but_not_along_the_bottom_of_the_map():
    points = trajectories(strand(columns=90), join=20)
    assert set(points["track"]) == {1}
    assert (points["row"] == 3 * points["column"]).all()
    assert points["row"].max() > 190


def test_traffic_that_moves_up_the_map_is_followed_by_its_upper_edge():
    points = trajectories(strand()[::-1], join=20)
    assert len(points) > 50
    assert (points["row"] == 200 - 3 * points["column"]).all()


def test_a_gap_is_filled_towards_the_nearer_end_and_marked():
    mask = strand()
    mask[:, 31:33] = False
    points = trajectories(mask, join=20).set_index("column")
    assert set(points["track"]) == {1}
    assert points.loc[30:33, "row"].tolist() == [90, 93, 96, 99]
    assert points.index[points["filled"]].tolist() == [31, 32]
    assert set(trajectories(mask, join=0)["track"]) == {1, 2}


def test_strands_that_touch_for_a_while_stay_two_vehicles():
    mask = strand() | strand(entry=10)
    mask[:, 30:34] |= strand(length=40)[:, 30:34]
    points = trajectories(mask, join=20)
    assert (points["row"] == 3 * (points["column"] - 10 * (points["track"] - 1))).all()
    assert set(points["track"]) == {1, 2}


@pytest.mark.parametrize("white", [1, 255])
def test_a_given_mask_replaces_the_background(tmp_path, white):
    Image.new("RGB", (60, 200), "grey").save(tmp_path / "map.png")
    Image.fromarray(strand().astype(np.uint8) * white).save(tmp_path / "mask.png")
    layout = MapLayout(metres_per_row=0.5, first_metre=100, first_frame=1000)
    tracks = TrafficMap.read(tmp_path / "map.png", layout, tmp_path / "mask.png").tracks(Extraction())
    assert len(tracks) > 50
    assert (tracks["along_m"] == 100 + 1.5 * (tracks["frame"] - 1000)).all()


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(InputError, match="mask is 60 x 200 pixels, but the map is 50 x 40"):
        TrafficMap(np.zeros((40, 50, 3), np.uint8), MapLayout(), strand())


def test_sixteen_bit_maps_keep_their_brightness(tmp_path):
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save(tmp_path / "map.png")
    assert (read_image(tmp_path / "map.png") == 128).all()


def test_the_demo_map_gives_the_demo_labels():
    folder = SETS / "traffic"
    table = TrafficMap.read(folder / "stmap.png", MapLayout(metres_per_row=0.25)).ngsim_table(Extraction())
    summary = evaluate(pd.read_csv(folder / "labels.csv").query("Lane_ID == 1"), table)["tracks"].summary
    assert (summary["tp"], summary["fp"], summary["fn"]) == (23, 0, 0)
    assert summary["mae_m"] < 0.5


def test_a_palette_mask_is_read_by_its_colours(tmp_path):
    image = Image.fromarray(np.array([[0, 1, 1]], np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(tmp_path / "mask.png")
    assert read_mask(tmp_path / "mask.png").tolist() == [[True, False, False]]
