import itertools
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from bevlens.dashboard.cli.main import app
from bevlens.demo_data import SETS
from bevlens.metrics.project.file import Project
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.stmap.examples import Example
from bevlens.metrics.stmap.footage import read_mask
from bevlens.metrics.stmap.layout import Extraction
from bevlens.metrics.stmap.traffic_map import map_of_project

torch = pytest.importorskip("torch", reason="the network needs the extra `net`")
safetensors = pytest.importorskip("safetensors.torch", reason="the network needs the extra `net`")

from bevlens.metrics.stmap import model, training  # noqa: E402
from bevlens.metrics.stmap.network import ResUNetPlus  # noqa: E402


def bevlens(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Other tests run beside these, and torch's threads would wait for each other."""
    torch.set_num_threads(1)


def traffic(seed, columns=160):
    """Bright vehicles and dark shadows, which no difference from the road can tell apart."""
    row, column = np.indices((100, columns))
    place = (row - 3 * column + 17 * seed) % 90
    vehicles, shadows = place < 15, (place >= 40) & (place < 55)
    pixels = np.random.default_rng(seed).normal(120, 4, (*place.shape, 3)) + (70 * vehicles - 70 * shadows)[..., None]
    return Example(pixels.astype(np.uint8), vehicles)


def iou(mask, truth):
    return np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth)


def ticking(patch, seconds):
    """A clock on which each step of training takes this long."""
    now, step = [0.0], training._Descent.step

    def slow_step(*arguments, **named):
        now[0] += seconds
        return step(*arguments, **named)

    patch.setattr(training._Descent, "step", slow_step)
    patch.setattr(training, "monotonic", lambda: now[0])
    patch.setattr("bevlens.dashboard.cli.stmap_train.monotonic", lambda: now[0])
    return now


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a model that the command trained, and a longer map that it has not seen."""
    folder = tmp_path_factory.mktemp("network")
    for seed, (kind, part) in itertools.product((1, 2), {"tiles": 0, "masks": 1}.items()):
        (folder / kind).mkdir(exist_ok=True)
        Image.fromarray(traffic(seed)[part]).save(folder / kind / f"{seed}.png")
    Image.fromarray(traffic(3, 1100).pixels).save(folder / "road.png")
    with pytest.MonkeyPatch.context() as patch:
        ticking(patch, 1)
        flags = ["-o", folder / "m.safetensors", "--minutes", 1, "--widths", "8,8"]
        assert "59 steps on 2 maps" in bevlens("stmap-train", folder / "tiles", folder / "masks", *flags).output
    return folder


def test_a_model_learns_what_the_median_cannot(folder, tmp_path):
    truth = traffic(3, 1100).vehicles
    bevlens("stmap", folder / "road.png", "-o", tmp_path)
    assert iou(read_mask(tmp_path / "road.mask.png"), truth) < 0.55
    bevlens("stmap", folder / "road.png", "--model", folder / "m.safetensors", "-o", tmp_path)
    assert iou(read_mask(tmp_path / "road.mask.png"), truth) > 0.9


def test_the_project_file_names_a_model_and_a_new_one_is_noticed(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "bevlens.toml").write_text('[labels]\nstmap = "road.png"\n[stmap]\nmodel = "m.safetensors"\n')
    project = Project.of(tmp_path, may_lack_side=True)
    assert iou(map_of_project(project).mask(Extraction()), traffic(3, 1100).vehicles) > 0.9
    (tmp_path / "m.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="not a whole model"):
        map_of_project(project)


def test_without_masks_it_learns_the_medians(tmp_path, monkeypatch):
    ticking(monkeypatch, 1)
    road = SETS / "traffic" / "stmap.png"
    bevlens("stmap-train", road, "-o", tmp_path / "m", "--minutes", 1, "--widths", "8,8")
    bevlens("stmap", road, "-o", tmp_path / "median.csv")
    bevlens("stmap", road, "--model", tmp_path / "m", "-o", tmp_path / "network.csv")
    assert iou(read_mask(tmp_path / "network.mask.png"), read_mask(tmp_path / "median.mask.png")) > 0.8


@pytest.mark.parametrize(("step_s", "steps"), [(7, 8), (25, 2), (100, 1)])
def test_a_slow_machine_takes_fewer_steps_and_no_more_time(monkeypatch, step_s, steps):
    ticking(monkeypatch, step_s)
    small = Example(traffic(0).pixels[:5, :9], traffic(0).vehicles[:5, :9])
    assert training.train([small], (2, 2), deadline=60).steps == steps


@pytest.mark.parametrize(("seconds", "quicker"), [({1: 1.0, 4: 0.3}, 4), ({1: 1.0, 4: 5.0}, 1)])
def test_the_quicker_number_of_threads_takes_nearly_all_steps(monkeypatch, seconds, quicker):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    threads, used = training._Threads(), []
    for step in range(500):
        used.append(threads.for_step(step))
        threads.seconds[used[-1]].append(seconds[used[-1]])
    assert used.count(quicker) == 494


@pytest.mark.parametrize("levels", [2, 3, 4])
def test_windows_leave_no_seams(levels):
    torch.manual_seed(levels)
    network = ResUNetPlus([4] * levels).eval()
    for weights in network.parameters():  # all positive, so that a far pixel's effect does not fade
        weights.data = weights.data.abs() * 1.5
    pixels = np.random.default_rng(0).integers(0, 256, (231, 253, 3), np.uint8)
    whole = model.log_odds(network, pixels)
    np.testing.assert_allclose(model.log_odds(network, pixels, window=64), whole, rtol=1e-4)


@pytest.mark.parametrize("levels", [2, 3, 4, 5, 6])
def test_no_pixel_beyond_the_reach_bears_on_an_answer(levels):
    network = ResUNetPlus([1] * levels).eval()
    middle = 2 * network.reach
    for column in (middle, middle + network.stride - 1):
        seen = torch.zeros(1, 6, network.stride, 2 * middle)
        seen[..., column] = torch.nan
        reached = network(seen).isnan().nonzero()[:, -1]
        assert network.reach / 2 < (reached - column).abs().max() <= network.reach


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_a_file_that_is_no_model_is_refused_and_runs_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = (folder / "m.safetensors").read_bytes()
    changes = [
        {"widths": torch.tensor([2048] * 6)},
        {"widths": torch.tensor([8] * 99)},
        {"widths": torch.tensor(8.5)},
        {"head.bias": torch.tensor([torch.nan])},
        {"head.bias": torch.tensor([1])},
    ]
    changed = [safetensors.save(safetensors.load(good) | change) for change in changes]
    for content in (b"", good[:-9], pickle.dumps(Trap()), safetensors.save({"x": torch.ones(1)}), *changed):
        with pytest.raises(InputError, match=r"^m: "):
            model.read(tmp_path.joinpath("m").relative_to(tmp_path), content)
    assert list(tmp_path.iterdir()) == []


def test_a_failed_training_keeps_the_earlier_model(folder, tmp_path):
    (tmp_path / "m").write_text("earlier")
    assert (
        "has no mask named"
        in bevlens("stmap-train", folder / "tiles", folder / "road.png", "-o", tmp_path / "m").stderr
    )
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
