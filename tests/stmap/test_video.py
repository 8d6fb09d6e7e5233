import sys

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.stmap.layout import Extraction, MapLayout
from bevlens.metrics.stmap.traffic_map import TrafficMap

WIDTH, HEIGHT, FRAMES = 32, 320, 2000


def along_m(y):
    """A camera that looks along the road: 0.42 m per pixel at the top, 0.19 m at the bottom."""
    return 0.42 * y / (1 + y / 640)


CALIBRATION = tuple((x, y, (x - 16) * 0.3 / (1 + y / 640), along_m(y)) for x in (4, 28) for y in (10, 300))
LAYOUT = MapLayout(scanline=((16, 0), (16, HEIGHT - 1)), calibration=CALIBRATION)


def film_traffic(path, seed):
    """Writes a synthetic, compressed video of stop-and-go traffic under a gantry, and returns the true tracks."""
    random, count = np.random.default_rng(seed), 140
    length = np.where(random.random(count) < 0.1, random.uniform(9, 14, count), random.uniform(3.8, 5.2, count))
    # Each vehicle repeats the path of the one ahead, a little later and further back.
    clock = np.arange(-4000, FRAMES)
    leader = np.cumsum(np.clip(0.95 + 1.1 * np.sin(clock / 75), 0, 1.6))
    delay, setback = np.cumsum(random.integers(9, 22, count)), np.cumsum(np.roll(length, 1) + 4.5)
    fronts = leader[4000 + np.arange(FRAMES)[:, None] - delay] - leader[4000] - setback
    paint = random.choice([(225, 225, 228), (35, 37, 42), (170, 50, 45), (50, 80, 160), (165, 168, 172)], count)
    row_m, road = along_m(np.arange(HEIGHT)), 115 + random.normal(0, 3, (HEIGHT, WIDTH, 1)) + np.zeros(3)
    grain = random.normal(0, 3, (37, HEIGHT, WIDTH, 1))
    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", 10, width=WIDTH, height=HEIGHT, bit_rate=200_000)
        for frame, front in enumerate(fronts):
            picture = road.copy()
            behind = (front - row_m[:, None]) / length
            row, vehicle = np.nonzero((behind >= 0) & (behind < 1))
            is_glass = np.abs(behind[row, vehicle] - 0.3) < 0.07
            picture[row, 12:21] = np.where(is_glass[:, None], 108, paint[vehicle])[:, None]
            picture[150:162] = 200
            picture += 4 * np.sin(frame / 200) + grain[frame % len(grain)]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture.clip(0, 255).astype(np.uint8), "rgb24")))
        video.mux(stream.encode())
    frame, vehicle = np.nonzero((fronts >= 0) & (fronts < row_m[-1]))
    return pd.DataFrame({"Vehicle_ID": vehicle, "Frame_ID": frame + 1, "Local_Y": fronts[frame, vehicle] / 0.3048})


@pytest.mark.parametrize("seed", [0, 1])
def test_vehicles_in_a_synthetic_video_are_found(tmp_path, seed):
    truth = film_traffic(tmp_path / "road.mp4", seed)
    traffic = TrafficMap.read(tmp_path / "road.mp4", LAYOUT)
    traffic.ngsim_table(Extraction()).to_csv(tmp_path / "tracks.csv", index=False)
    summary = evaluate(truth, tmp_path / "tracks.csv", overlap=0.8)["tracks"].summary
    assert traffic.layout.fps == 10
    assert summary["tp"] + summary["fn"] > 70
    assert summary["detection_rate"] >= 0.97
    assert summary["false_rate"] <= 0.03
    assert summary["mae_m"] < 0.6


def test_a_calibration_follows_the_perspective():
    assert LAYOUT.edges_m(HEIGHT) == pytest.approx(along_m(np.arange(HEIGHT + 1) - 0.5), abs=1e-3)


@pytest.mark.parametrize("points", [CALIBRATION[:3], tuple((n, n, n, n) for n in range(4))])
def test_a_calibration_needs_four_points_that_span_the_road(points):
    with pytest.raises(InputError, match="four or more points"):
        MapLayout(scanline=LAYOUT.scanline, calibration=points).edges_m(HEIGHT)


def test_frames_are_taken_in_the_order_of_their_numbers_along_a_bent_scanline(tmp_path):
    x, y = np.meshgrid(np.arange(8), np.arange(6))
    for number in range(12):
        Image.fromarray(np.dstack([x, y, x * 0 + number]).astype(np.uint8)).save(tmp_path / f"frame{number}.png")
    pixels = TrafficMap.read(tmp_path, MapLayout(scanline=((1, 1), (3, 1), (3, 3)))).pixels
    assert pixels[0, :, 2].tolist() == list(range(12))
    assert pixels[:, 0, :2].tolist() == [[1, 1], [2, 1], [3, 1], [3, 2], [3, 3]]


@pytest.mark.parametrize(("scanline", "message"), [((), "needs a scanline"), (((0, 0), (9, 5)), "leaves the frames")])
def test_a_missing_or_stray_scanline_is_explained(tmp_path, scanline, message):
    Image.new("RGB", (8, 6)).save(tmp_path / "1.png")
    with pytest.raises(InputError, match=f"{message}.* 8 x 6"):
        TrafficMap.read(tmp_path, MapLayout(scanline=scanline))


@pytest.mark.parametrize(
    ("name", "content"),
    [("road.mp4", b"not a video"), ("road.png", b"\x89PNG"), ("list.ffconcat", b"ffconcat version 1.0\nfile a.png\n")],
)
def test_broken_files_and_playlists_are_refused(tmp_path, name, content):
    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "a.png")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cannot be read"):
        TrafficMap.read(tmp_path / name, LAYOUT)


def test_without_the_video_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "road.mp4").touch()
    with pytest.raises(InputError, match=r"bevlens\[video\]"):
        TrafficMap.read(tmp_path / "road.mp4", LAYOUT)
