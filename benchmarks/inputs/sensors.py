"""nuScenes' tables with all that a viewer shows: six cameras, a lidar sweep and a map as large as Boston's."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from benchmarks.harness import Files
from benchmarks.inputs import generated
from benchmarks.inputs.nuscenes import nuscenes_files

CAMERA_YAWS_DEG = {"FRONT_LEFT": 55, "FRONT": 0, "FRONT_RIGHT": -55, "BACK_LEFT": 110, "BACK": 180, "BACK_RIGHT": -110}
POINTS = 35_000
VARIANTS = 8  # of each sensor's file. Every frame has a link of its own to one, so no cache can serve it.


def sensor_files(frames: int, seed: int) -> Files:
    def write(folder: Path) -> None:
        source, results = nuscenes_files(frames, seed)
        shutil.copytree(source / "v1.0-trainval", folder / "v1.0-trainval")
        os.link(results, folder / "results.json")
        _add_sensors(folder, np.random.default_rng(seed))
        (folder / "maps" / "expansion").mkdir(parents=True)
        (folder / "maps" / "expansion" / "city.json").write_text(json.dumps(_city(), indent=2))

    return generated(("sensors", frames, seed), write, "", "results.json")


def _add_sensors(folder: Path, random: np.random.Generator) -> None:
    paths = {name: folder / "v1.0-trainval" / f"{name}.json" for name in ("sample_data", "calibrated_sensor", "sensor")}
    captures, mounts, sensors = tables = [json.loads(path.read_text()) for path in paths.values()]
    for variant in range(VARIANTS):
        _photograph(random).save(folder / f"{variant}.jpg", quality=90)
        _sweep(random).tofile(folder / f"{variant}.bin")
    lidars = list(captures)
    for name, yaw in CAMERA_YAWS_DEG.items():
        turn = Rotation.from_euler("z", yaw, degrees=True) * Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
        pose = {"rotation": np.roll(turn.as_quat(), 1).tolist(), "translation": [1.0, 0, 1.5]}
        intrinsic = [[1266, 0, 800], [0, 1266, 450], [0, 0, 1]]
        mounts.append(pose | {"token": name, "sensor_token": name, "camera_intrinsic": intrinsic})
        sensors.append({"token": name, "channel": f"CAM_{name}", "modality": "camera"})
        captures += [
            row | {"token": f"{name}{n}", "calibrated_sensor_token": name, "filename": f"samples/{name}/{n}.jpg"}
            for n, row in enumerate(lidars)
        ]
    for n, row in enumerate(captures):
        file = folder / row["filename"]
        file.parent.mkdir(parents=True, exist_ok=True)
        os.link(folder / f"{n % VARIANTS}{file.suffix}", file)
    for path, rows in zip(paths.values(), tables, strict=True):
        path.write_text(json.dumps(rows))
    (folder / "v1.0-trainval" / "log.json").write_text('[{"token": "log", "location": "city"}]')


def _photograph(random: np.random.Generator) -> Image.Image:
    """Noise at several scales, which compresses about as a street does."""
    scales = ((16, 9, 0.6), (100, 56, 0.25), (400, 225, 0.07))
    layers = (
        weight * np.asarray(Image.fromarray(random.integers(0, 256, (down, across, 3), np.uint8)).resize((1600, 900)))
        for across, down, weight in scales
    )
    return Image.fromarray(sum(layers).astype(np.uint8))


def _sweep(random: np.random.Generator) -> np.ndarray:
    """32 beams, which end on the ground or on walls."""
    bearing, pitch = np.linspace(0, 2 * np.pi, POINTS), np.radians(np.resize(np.linspace(-30, 10, 32), POINTS))
    wall = random.uniform(8, 60, 120).repeat(POINTS // 120 + 1)[:POINTS] + random.normal(0, 0.3, POINTS)
    reach = np.minimum(wall, 1.8 / np.tan(np.maximum(-pitch, 1e-3)))
    xyz = reach * np.array([np.cos(bearing), np.sin(bearing), np.tan(pitch)])
    return np.pad(xyz.T, ((0, 0), (0, 2))).astype(np.float32)


def _city() -> dict[str, list[dict]]:
    """Blocks of 100 m, with pavements, crossings and lane markings: about 100,000 nodes."""
    city: dict[str, list[dict]] = {
        name: [] for name in ("node", "line", "polygon", "drivable_area", "walkway", "ped_crossing", "lane_divider")
    }

    def nodes(points: np.ndarray) -> list[str]:
        first = len(city["node"])
        city["node"] += [{"token": f"{first + n:036}", "x": x, "y": y} for n, (x, y) in enumerate(points.tolist())]
        return [node["token"] for node in city["node"][first:]]

    def polygon(outer: np.ndarray, *holes: np.ndarray) -> str:
        rings = {"exterior_node_tokens": nodes(outer), "holes": [{"node_tokens": nodes(hole)} for hole in holes]}
        city["polygon"].append(rings | {"token": (token := f"p{len(city['polygon'])}")})
        return token

    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    rounded, square = np.sign(circle) * np.abs(circle) ** 0.2, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    blocks = np.mgrid[250:2100:100, 250:2100:100].reshape(2, -1).T
    city["drivable_area"].append({"polygon_tokens": [polygon(1150 + 960 * square, *(blocks[:, None] + 42 * rounded))]})
    for block in blocks:
        city["walkway"].append({"polygon_token": polygon(block + 42 * rounded, block + 38 * rounded)})
        for way in (1, -1):
            for end in (-33, 33):
                crossing = (square * [8, 2] + [50, end])[:, ::way]
                city["ped_crossing"].append({"polygon_token": polygon(block + crossing)})
            for lane in (46, 50, 54):
                token, line = f"l{len(city['line'])}", np.linspace([lane, -30], [lane, 30], 12)[:, ::way]
                city["line"].append({"token": token, "node_tokens": nodes(block + line)})
                city["lane_divider"].append({"line_token": token})
    return city
