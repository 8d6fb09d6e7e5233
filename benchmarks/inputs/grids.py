"""Occupancy grids and label maps, made from the demo's. Frames repeat, as hard links, so that large sets stay small."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.harness import Files
from benchmarks.inputs import generated
from bevlens.demo_data import SETS

SCENE_FRAMES = 40
DISTINCT_MASKS = 200
OCC3D_ID_OF_DEMO = np.array([17, 11, 13, 14, 16, 15, 1, 4, 10, 3, 7, 2], np.uint8)
PROJECT = f"""
labels.occupancy = "gts"
runs.model.occupancy = "predictions"
occupancy.ray_origins = {[[x + 0.9858, 0.1, 1.8402] for x in range(-21, 29, 7)]}
"""


def occ3d_files(frames: int, seed: int) -> Files:
    """Whole scenes, each of which repeats the same frames. A bevlens.toml beside them sets the rays' origins."""
    scenes = -(-frames // SCENE_FRAMES)

    def write(folder: Path) -> None:
        rng, demo = np.random.default_rng(seed), SETS / "driving"
        names = rng.choice(sorted(path.name for path in (demo / "labels/occupancy").iterdir()), SCENE_FRAMES)
        (folder / "bevlens.toml").write_text(PROJECT)
        for step, name in enumerate(names):
            labels, predictions = _frame(demo, name, rng)
            tokens = [f"{scene:04}f{step:02}" for scene in range(scenes)]
            _write_linked(labels, [folder / "gts" / f"scene-{token[:4]}" / token / "labels.npz" for token in tokens])
            _write_linked(predictions, [folder / "predictions" / f"{token}.npz" for token in tokens])

    return generated(("occ3d", scenes, seed), write, "gts", "predictions")


def mask_files(frames: int, seed: int) -> Files:
    """PNG files of 320 x 180 pixels. Each distinct pair is one of the demo's, halved and shifted sideways."""

    def write(folder: Path) -> None:
        rng, demo = np.random.default_rng(seed), SETS / "camera" / "masks"
        names = rng.choice(sorted(path.name for path in (demo / "labels").iterdir()), min(frames, DISTINCT_MASKS))
        for first, name in enumerate(names):
            shift = rng.integers(320)
            for side, source in (("labels", "labels"), ("predictions", "baseline")):
                halved, png = np.asarray(Image.open(demo / source / name))[::2, ::2], io.BytesIO()
                Image.fromarray(np.roll(halved, shift, axis=1)).save(png, "PNG")
                _write_linked(png.getvalue(), [folder / side / f"{n}.png" for n in range(first, frames, len(names))])

    return generated(("masks", frames, seed), write, "labels", "predictions")


def _write_linked(content: bytes, paths: list[Path]) -> None:
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    paths[0].write_bytes(content)
    for path in paths[1:]:
        path.hardlink_to(paths[0])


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
