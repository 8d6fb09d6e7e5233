"""Writes the camera set: pictures of the driving world, with COCO boxes and label maps."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.special import expit

from bevlens.demo_data.generator.models import MODELS
from bevlens.demo_data.generator.noise import random_for, ripple
from bevlens.demo_data.generator.occupancy import Grid
from bevlens.demo_data.generator.pictures.raster import HEIGHT_PX, WIDTH_PX, Camera
from bevlens.demo_data.generator.pictures.render import Stage, View
from bevlens.demo_data.generator.world import CLASSES, TYPICAL_SIZE_M, Scene


class Annotation(TypedDict):
    image_id: int
    category_id: int
    bbox: list[int]
    area: int
    iscrowd: int


CAMERA = Camera("front", 0, focal_px=420)
STEPS = (0, 7, 16, 30)
CATEGORY_IDS = {kind: number for number, kind in enumerate(TYPICAL_SIZE_M, start=1)}
CROWD_IMAGE_ID = 1

_SMALLEST_AREA_PX, _SMALLEST_HEIGHT_PX = 40, 9
_LOOKALIKE_IDS = {CATEGORY_IDS["truck"]: CATEGORY_IDS["bus"], CATEGORY_IDS["cyclist"]: CATEGORY_IDS["pedestrian"]}

PROJECT = f"""\
format = 1
title = "Synthetic camera demo"

[labels]
images = "labels.json"
masks = "masks/labels"
pictures = "images"

[runs.baseline]
images = "baseline.json"
masks = "masks/baseline"

[runs.candidate]
images = "candidate.json"
masks = "masks/candidate"

[masks]
classes = {json.dumps(["sky", *CLASSES[1:]])}
"""


def write(folder: Path, scenes: list[Scene], steps: Sequence[int] = STEPS) -> None:
    images, annotations = [], []
    results: dict[str, list[object]] = {model.name: [] for model in MODELS}
    for image_id, (scene, step) in enumerate(((scene, step) for scene in scenes for step in steps), start=1):
        stage = Stage(scene, step, scene.objects(step))
        view, file_name = stage.view(CAMERA), f"{image_id}.png"
        (folder / "images").mkdir(parents=True, exist_ok=True)
        stage.photograph(CAMERA).save(folder / "images" / f"{image_id}.jpg", quality=85)
        _save_png(folder / "masks/labels" / file_name, view.class_ids)
        images.append({"id": image_id, "file_name": f"{image_id}.jpg", "width": WIDTH_PX, "height": HEIGHT_PX})
        objects = _visible_objects(view, image_id)
        annotations += _with_crowd(objects) if image_id == CROWD_IMAGE_ID else objects
        for model in MODELS:
            rng, error = random_for("camera", model.name, image_id), model.error(scene.weather[step])
            results[model.name] += _detections(rng, error, objects, image_id)
            _save_png(folder / "masks" / model.name / file_name, _predicted_mask(rng, error, view.class_ids))
    labels = {
        "info": {"description": "Synthetic camera demo"},
        "images": images,
        "annotations": [{"id": number, **record} for number, record in enumerate(annotations, start=1)],
        "categories": [{"id": number, "name": kind} for kind, number in CATEGORY_IDS.items()],
    }
    for name, content in {"labels": labels, **results}.items():
        (folder / f"{name}.json").write_text(json.dumps(content) + "\n")
    (folder / "bevlens.toml").write_text(PROJECT)


def _visible_objects(view: View, image_id: int) -> list[Annotation]:
    records: list[Annotation] = []
    for owner in np.unique(view.owners[view.owners >= 0]):
        rows, columns = np.nonzero(view.owners == owner)
        if len(rows) >= _SMALLEST_AREA_PX and len(np.unique(rows)) >= _SMALLEST_HEIGHT_PX:
            category_id = CATEGORY_IDS[CLASSES[view.class_ids[rows[0], columns[0]]]]
            bbox = np.array([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]).tolist()
            records.append(
                {"image_id": image_id, "category_id": category_id, "bbox": bbox, "area": len(rows), "iscrowd": 0}
            )
    return records


def _with_crowd(objects: list[Annotation]) -> list[Annotation]:
    """The same objects, with the pedestrians in the right half of the picture merged into one crowd region."""
    crowd = [r for r in objects if r["category_id"] == CATEGORY_IDS["pedestrian"] and r["bbox"][0] > WIDTH_PX / 2]
    boxes = np.array([record["bbox"] for record in crowd])
    low, high = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    bbox, area = [*low.tolist(), *(high - low).tolist()], sum(record["area"] for record in crowd)
    return [
        *(record for record in objects if record not in crowd),
        {**crowd[0], "bbox": bbox, "area": area, "iscrowd": 1},
    ]


def _detections(rng: np.random.Generator, error: float, objects: list[Annotation], image_id: int) -> list[object]:
    """Small objects are missed and misplaced most; there are also mix-ups, duplicates and ghosts."""
    found = []
    for record in objects:
        bbox, category_id = np.array(record["bbox"], float), record["category_id"]
        difficulty = error * (0.4 + 12 / np.sqrt(record["area"]))
        if rng.random() < 0.14 * difficulty:
            continue
        if rng.random() < 0.25 * difficulty:
            category_id = _LOOKALIKE_IDS.get(category_id, category_id)
        jitter, logit = np.tile(bbox[2:], 2) * 0.055 * difficulty, rng.normal(3 - 1.4 * difficulty, 0.6)
        found.append((category_id, bbox + jitter * rng.standard_normal(4), logit))
        if rng.random() < 0.12 * error:
            found.append((category_id, bbox + 2 * jitter * rng.standard_normal(4), logit - 2))
    for _ in range(rng.poisson(2.5 * error)):
        size_px = rng.uniform(12, 45)
        bbox = np.array([rng.uniform(0, WIDTH_PX - 60), HEIGHT_PX / 2, size_px * rng.uniform(0.5, 1.3), size_px])
        found.append((int(rng.choice(list(CATEGORY_IDS.values()))), bbox, rng.normal(-1.3, 1)))
    return [
        {"image_id": image_id, "category_id": category_id, "bbox": _inside(bbox), "score": round(expit(logit), 3)}
        for category_id, bbox, logit in found
    ]


def _inside(bbox: NDArray[np.float64]) -> list[float]:
    limits = np.array([WIDTH_PX, HEIGHT_PX])
    corner = np.clip(bbox[:2], 0, limits - 2)
    return [round(value, 1) for value in [*corner.tolist(), *np.clip(bbox[2:], 2, limits - corner).tolist()]]


def _predicted_mask(rng: np.random.Generator, error: float, class_ids: Grid) -> Grid:
    """The label map with wavering outlines and a few patches of a similar class."""
    pixels = np.indices(class_ids.shape).astype(float)
    positions = np.moveaxis(pixels, 0, -1)
    warp_px = 1.8 * error * np.stack([ripple(rng, positions, 140) for _ in "yx"])
    mask = np.asarray(ndimage.map_coordinates(class_ids, pixels + warp_px, order=0, mode="nearest"), dtype=np.uint8)
    for truth, mistake in {"pavement": "road", "terrain": "vegetation", "truck": "bus"}.items():
        patches = ripple(rng, positions, 300) > 2.1 - 0.8 * error
        mask[patches & (mask == CLASSES.index(truth))] = CLASSES.index(mistake)
    return mask


def _save_png(path: Path, pixels: NDArray[np.uint8]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, optimize=True)
