"""Occ3D's mIoU and RayIoU against vectorised numpy, the cost of a control, and memory as the frames grow."""

import io
import json
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.harness import BEVLENS, Process, faster, generated, note, timed, timed_process, within
from bevlens.demo_data import SETS
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.ray_iou import ray_iou
from bevlens.metrics.study import load

PEER = Path(__file__).parent / "peers" / "occupancy_numpy.py"
SCENE_FRAMES = 40
PEER_SCENES = 20
RAY_FRAMES = 4
OCC3D_ID_OF_DEMO = np.array([17, 11, 13, 14, 16, 15, 1, 4, 10, 3, 7, 2], np.uint8)
PROJECT = f"""
labels.occupancy = "gts"
runs.model.occupancy = "predictions"
occupancy.ray_origins = {[[x + 0.9858, 0.1, 1.8402] for x in range(-21, 29, 7)]}
"""


def run(frames: int = 6019, seed: int = 0) -> None:
    """Every scene repeats the same 40 frames, so the peer's figure on some scenes is that of all."""
    scenes = -(-frames // SCENE_FRAMES)
    folder, small = (_data_set(count, seed) for count in (scenes, max(scenes // 10, 1)))
    _evaluate(small)  # compiles the kernels
    tenth, whole, part = _evaluate(small), _evaluate(folder), min(scenes, PEER_SCENES)
    peer = _peer("miou", folder, part * SCENE_FRAMES)
    assert abs(json.loads(whole.output)["occupancy"]["official"]["summary"]["mIoU"] - peer["figure"]) < 1e-9
    what = (
        f"Occ3D mIoU, {scenes * SCENE_FRAMES:,} frames, whole process (np.load and bincount, scaled from {part} scenes)"
    )
    faster(what, whole.seconds, peer["seconds"] * scenes / part, 2)
    within("Occupancy peak memory, against a tenth of the frames", whole.peak_mb, tenth.peak_mb, 1.25, "MB")

    task = load(small).run().tasks["occupancy"]
    moved = timed(lambda: task.score({"mask": "lidar", "height": [0, 2]}, Subset(range_m=(0, 30))).summary(), 50)
    note("Occupancy summary at another mask, height and range", f"{1000 * moved:.2g} ms")
    subset, peer = Subset(frames=tuple(task.frames.ids[:RAY_FRAMES])), _peer("rayiou", small, RAY_FRAMES)
    assert abs(ray_iou(task, subset).summary["RayIoU"] - peer["figure"]) < 1e-6
    what = f"RayIoU from eight origins, {RAY_FRAMES} frames (vectorised numpy)"
    faster(what, timed(lambda: ray_iou(task, subset)), peer["seconds"], 20)


def _evaluate(folder: Path) -> Process:
    return timed_process(BEVLENS, "eval", folder / "gts", folder / "predictions", "--json", "-")


def _peer(figure: str, folder: Path, frames: int) -> dict[str, float]:
    return json.loads(timed_process(sys.executable, PEER, figure, folder, frames).output)


def _data_set(scenes: int, seed: int) -> Path:
    def write(folder: Path) -> None:
        rng, demo = np.random.default_rng(seed), SETS / "driving"
        names = rng.choice(sorted(path.name for path in (demo / "labels/occupancy").iterdir()), SCENE_FRAMES)
        (folder / "predictions").mkdir(exist_ok=True)
        (folder / "bevlens.toml").write_text(PROJECT)
        for step, name in enumerate(names):
            labels, predictions = _frame(demo, name, rng)
            for scene in range(scenes):
                token = f"{scene:04}f{step:02}"
                (frame := folder / "gts" / f"scene-{scene:04}" / token).mkdir(parents=True, exist_ok=True)
                (frame / "labels.npz").write_bytes(labels)
                (folder / "predictions" / f"{token}.npz").write_bytes(predictions)

    return generated(f"occ3d-{scenes}-{seed}", write)


def _frame(demo: Path, name: str, rng: np.random.Generator) -> tuple[bytes, bytes]:
    """The demo's grids as Occ3D's files, made ragged so that they are about as sparse and as large as real ones."""

    def patches(share: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(rng.normal(size=(200, 200, 16)), 1.5)
        return noise < np.quantile(noise, share)

    def grid(side: str) -> np.ndarray:
        ids = OCC3D_ID_OF_DEMO[np.load(demo / side / "occupancy" / name)["semantics"]]
        ids[..., 1:][rng.random((200, 200, 9)) < 0.6] = 17
        return np.pad(ids, [(0, 0), (0, 0), (1, 5)], constant_values=17)

    labels, predictions, lidar = io.BytesIO(), io.BytesIO(), patches(0.2)
    masks = {"mask_lidar": lidar.astype(np.uint8), "mask_camera": (lidar & patches(0.6)).astype(np.uint8)}
    np.savez_compressed(labels, semantics=grid("labels"), **masks)
    np.savez_compressed(predictions, grid("baseline"))
    return labels.getvalue(), predictions.getvalue()
