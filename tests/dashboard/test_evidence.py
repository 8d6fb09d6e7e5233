import base64
import io
import json
import re
from urllib.parse import unquote

import numpy as np
from PIL import Image
from scenes import car, labelled, predicted

from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.metrics import Subset, load

PROJECT = """format = 1
[labels]
boxes = "labels.csv"
lidar = "lidar"
[runs.only]
boxes = "run.csv"
[rules.boxes]
range_m = 50
[cameras.front]
pictures = "front/{frame}.png"
intrinsics = [[200, 0, 320], [0, 200, 180], [0, 0, 1]]
camera_to_ego = [[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]]
"""


def card_of(study, task, row):
    presenter = SharedStudy(study).presenter(study.run(), task, {}, Subset())
    return unquote(presenter.evidence.card("label", row))


def red_square(path, left, top):
    """Black, but for 40 by 40 pixels."""
    pixels = np.zeros((360, 640, 3), np.uint8)
    pixels[top : top + 40, left : left + 40, 0] = 255
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)


def is_red_in_the_middle(html):
    red = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search("base64,([^']+)", html)[1]))))[..., 0]
    return red[len(red) // 2, red.shape[1] // 2] > 200 and red[0, 0] < 50


def test_a_card_shows_the_photograph_the_points_the_track_and_the_rule(tmp_path):
    labels = [car(frame=frame, y=5, z=0, track=7) for frame in "123"]
    labelled(*labels, car(frame="1", x=70, track=8)).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car(frame="2", y=5, z=0)).to_csv(tmp_path / "run.csv", index=False)
    red_square(tmp_path / "front/1.png", 200, 160)  # 5 m to the left at 10 m is 100 pixels left of the centre
    (tmp_path / "lidar").mkdir()
    np.save(tmp_path / "lidar/1.npy", np.array([[10, 5, 0], [11, 5.5, 0.2], [10, 7, 0], [30, 0, 0]], np.float32))
    (tmp_path / "bevlens.toml").write_text(PROJECT)
    study = load(tmp_path / "bevlens.toml")
    html = card_of(study, "boxes", 0)
    assert is_red_in_the_middle(html)
    assert "side, 2 points" in html and len(re.findall(r"\.\d\dh0", html)) == 2 * 3
    assert re.findall(r'<i class="([^"]+)"', html) == ["FN now", "TP", "FN"] and "found in 1 of 3 frames" in html
    assert "range limit of 50 m" in card_of(study, "boxes", 3)
    (tmp_path / "front/1.png").write_bytes((tmp_path / "front/1.png").read_bytes()[:200])
    assert "side, 2 points" in card_of(study, "boxes", 0)


def test_an_image_box_is_cropped_from_its_picture(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [400, 100, 40, 40]}
    labels = {"images": [{"id": 1, "file_name": "1.png"}], "categories": [{"id": 1, "name": "car"}]}
    (tmp_path / "labels.json").write_text(json.dumps(labels | {"annotations": [box]}))
    (tmp_path / "run.json").write_text(json.dumps([box | {"score": 0.9}]))
    red_square(tmp_path / "images/1.png", 400, 100)
    assert is_red_in_the_middle(card_of(load(tmp_path / "labels.json", tmp_path / "run.json"), "images", 0))
