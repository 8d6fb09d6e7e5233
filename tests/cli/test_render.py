"""`bevlens render`. The files are real, and are decoded again."""

import base64
import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import partial

import av
import numpy as np
import pytest
from driving import BEVLENS
from PIL import Image, ImageSequence
from scenes import car, labelled, predicted

from bevlens.dashboard.charts.style import OUTCOME_COLOURS, in_theme
from bevlens.dashboard.cli.main import main
from bevlens.dashboard.render import browser, encoding
from bevlens.demo_data import SETS
from bevlens.metrics import InputError, Outcome

TP, FP, FN = Outcome.TP, Outcome.FP, Outcome.FN


@pytest.fixture(scope="module", autouse=True)
def _browser():
    try:
        browser.find_browser()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def files(tmp_path):
    """In the town, a car is found in frame 1, missed in frame 2, and joined by a false one in frame 3."""
    town = {frame: {"frame": frame, "scene": "town"} for frame in (1, 2, 3)}
    road = {"frame": 7, "scene": "<b>road"}
    labelled(*(car(**place) for place in (*town.values(), road))).to_csv(tmp_path / "labels.csv", index=False)
    found = [car(x=10.5, score=0.9, **place) for place in (town[1], town[3], road)]
    predicted(*found, car(x=0.0, y=6.0, score=0.95, **town[3])).to_csv(tmp_path / "model.csv", index=False)
    return tmp_path / "labels.csv", tmp_path / "model.csv"


@pytest.fixture
def render(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bevlens", "render", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return run


@pytest.fixture
def slides(monkeypatch):
    """What would be drawn, without the time that a browser takes."""
    seen = []
    monkeypatch.setattr(encoding.FileFormat, "render", lambda _, slides, per_second: seen.extend(slides) or b"drawn")
    return seen


@pytest.fixture(scope="module")
def one_browser():
    """Starting one takes seconds. It has its own thread, since the browser tests' Playwright holds this one."""
    with ThreadPoolExecutor(1) as thread:
        png = thread.submit((stack := ExitStack()).enter_context, browser.drawing(1.5)).result()
        yield lambda slide: thread.submit(png, slide).result()
        thread.submit(stack.close).result()


@pytest.fixture
def really_drawn(one_browser, monkeypatch):
    def at_scale(scale, slide):
        size = round(scale * browser.WIDTH_PX), round(scale * browser.HEIGHT_PX)
        Image.open(io.BytesIO(one_browser(slide))).resize(size).save(png := io.BytesIO(), "PNG", compress_level=0)
        return png.getvalue()

    monkeypatch.setattr(browser, "drawing", lambda scale: nullcontext(partial(at_scale, scale)))


def decoded(path):
    if path.suffix == ".mp4":
        with av.open(path) as video:
            return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    with Image.open(path) as picture:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(picture)]


def outcomes_in(pixels, theme="dark"):
    """Those whose colour is in the view, which lies between the caption and the key."""
    view = pixels[len(pixels) // 8 : -len(pixels) // 8].astype(np.int16)
    colours = {each: list(bytes.fromhex(in_theme(OUTCOME_COLOURS[each], theme)[1:])) for each in (TP, FP, FN)}
    return {each for each, colour in colours.items() if (np.abs(view - colour).max(axis=2) < 45).sum() > 30}


@pytest.mark.parametrize(("name", "shape"), [("clip.mp4", (1080, 1920, 3)), ("clip.GIF", (720, 1280, 3))])
def test_a_clip_shows_each_frames_own_mistakes(render, really_drawn, files, tmp_path, name, shape):
    assert render(*files, "-o", tmp_path / name, "--fps", "5")[0] == 0
    frames = decoded(tmp_path / name)
    assert [frame.shape for frame in frames] == [shape] * 3
    assert [outcomes_in(frame) for frame in frames] == [{TP}, {FN}, {TP, FP}]
    with av.open(tmp_path / name) as video:
        assert video.duration / av.time_base == pytest.approx(3 / 5)


def test_a_frame_in_3d_on_white(render, really_drawn, files, tmp_path):
    flags = ["--frame", "3", "--view", "3d", "--light", "-o", tmp_path / "frame.png"]
    assert render(*files, *flags)[0] == 0
    (pixels,) = decoded(tmp_path / "frame.png")
    assert pixels.shape == (1080, 1920, 3) and np.median(pixels) > 240
    assert FP in outcomes_in(pixels, "light") and FN not in outcomes_in(pixels, "light")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], ["town · frame 1", "model", "BEV IoU ≥ 0.5", "1 TP", "0 FP", "0 FN"]),
        (["--frame", "3", "--iou", "0.9", "--score", "0"], ["frame 3", "IoU ≥ 0.9", "0 TP", "2 FP", "1 FN"]),
        (["--frame", "3", "--score", "0.92"], ["score ≥ 0.92", "0 TP", "1 FP", "1 FN"]),
        (["--frame", "3", "--range", "8", "--score", "0"], ["only range 0 to 8 m", "0 TP", "1 FP", "0 FN"]),
        (["--scene", "<b>road"], ["&lt;b&gt;road · frame 7"]),
    ],
)
def test_the_caption_gives_the_frame_thresholds_and_counts(render, slides, files, tmp_path, flags, words):
    assert render(*files, "-o", tmp_path / "out.png", *flags)[0] == 0
    (slide,) = slides
    assert [each for each in words if each not in slide.caption] == [] and "missed (FN)" in slide.key


def test_a_clip_runs_from_a_frame_to_its_scenes_end_or_for_a_count(render, slides, files, tmp_path):
    render(*files, "-o", tmp_path / "out.mp4", "--frame", "2")
    render(*files, "-o", tmp_path / "out.mp4", "--count", "1")
    assert [slide.caption.partition("frame ")[2][0] for slide in slides] == ["2", "3", "1"]


def test_one_side_alone_has_no_outcomes(render, slides, files, tmp_path):
    assert render(files[0], "-o", tmp_path / "out.png")[0] == 0
    assert "Labels alone" in slides[0].caption and "FN" not in slides[0].caption + slides[0].key


def test_image_data_is_drawn_on_its_picture_which_is_never_replaced(render, slides, tmp_path):
    folder = shutil.copytree(SETS / "camera", tmp_path / "camera")
    assert render(folder, "-o", tmp_path / "out.png")[0] == 0
    assert slides[0].panes[0].content["layout"]["images"][0]["source"].startswith("data:image/jpeg")
    assert "there are only images" in render(folder, "-o", tmp_path / "out.png", "--view", "3d")[1]
    before = (mask := folder / "masks/labels/1.png").read_bytes()
    assert render(folder, "-o", mask)[0] == 2 and mask.read_bytes() == before


def test_a_deep_picture_keeps_its_contrast_and_a_damaged_one_is_named(render, slides, tmp_path):
    folder = shutil.copytree(SETS / "camera", tmp_path / "camera")
    for picture in (folder / "images").iterdir():
        Image.fromarray(np.tile(np.arange(7000, 7640, dtype=np.uint16), (360, 1))).save(picture, "PNG")
    assert render(folder, "-o", tmp_path / "out.png") == (0, f"Wrote {tmp_path / 'out.png'}\n")
    source = slides[0].panes[0].content["layout"]["images"][0]["source"]
    grey = np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))))
    assert grey[:, 0].max() < 5 and grey[:, -1].min() > 250
    for picture in (folder / "images").iterdir():
        picture.write_bytes(picture.read_bytes()[:100])
    code, said = render(folder, "-o", tmp_path / "out.png")
    assert code == 0 and f"Warning: {folder / 'images'}" in said


@pytest.mark.parametrize("frame", ["1", "2"])
def test_no_cameras_photograph_is_replaced(render, slides, files, tmp_path, frame):
    (tmp_path / "front").mkdir()
    for name in "123":
        Image.new("RGB", (64, 48), "grey").save(tmp_path / "front" / f"{name}.png")
    (tmp_path / "bevlens.toml").write_text(
        '[labels]\nboxes = "labels.csv"\n[runs.model]\nboxes = "model.csv"\n[cameras.front]\n'
        'pictures = "front/{frame}.png"\nintrinsics = [[50, 0, 32], [0, 50, 24], [0, 0, 1]]\n'
        "camera_to_ego = [[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]]\n"
    )
    before = (photograph := tmp_path / "front/1.png").read_bytes()
    code, message = render(tmp_path, "--view", "cameras", "--frame", frame, "-o", photograph)
    assert (code, photograph.read_bytes()) == (2, before) and "one of the inputs" in message


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("out.jpg", [], "must end in .png"),
        ("absent/out.png", [], "folder does not exist"),
        ("out.png", ["--scene", "moon"], "no scene 'moon'. Choose from town, <b>road."),
        ("out.png", ["--frame", "99"], "no frame '99'. Choose from 1, 2, 3, 7."),
        ("out.png", ["--scene", "town", "--frame", "7"], "no frame '7' in town. Choose from 1, 2, 3."),
        ("out.mp4", ["--view", "cameras"], "no cameras here. Choose from above, 3d."),
        ("out.png", ["--fps", "5"], "for a clip"),
        ("out.png", ["--chamfer", "1"], "does not apply"),
        ("out.png", ["--class", "zebra"], "zebra"),
        ("out.gif", [], "at most 2 frames, and this has 3"),
    ],
)
def test_what_cannot_be_drawn_is_refused(render, files, tmp_path, monkeypatch, name, flags, message):
    monkeypatch.setitem(encoding.FORMATS, ".gif", encoding.FORMATS[".gif"]._replace(most_frames=2))
    code, said = render(*files, "-o", tmp_path / name, *flags)
    assert code == 2 and message in said and not (tmp_path / name).exists()


def test_a_missing_extra_or_browser_says_what_to_install(render, files, tmp_path, monkeypatch):
    (output := tmp_path / "out.png").write_text("earlier")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    monkeypatch.delenv("BEVLENS_BROWSER", raising=False)
    done = subprocess.run([BEVLENS, "render", *files, "-o", output], capture_output=True, text=True)
    assert done.returncode == 2 and "playwright install" in done.stderr
    monkeypatch.setitem(sys.modules, "playwright", None)
    code, message = render(*files, "-o", output)
    assert code == 2 and "[render]" in message and output.read_text() == "earlier"
