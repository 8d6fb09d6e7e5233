"""Image boxes in COCO's JSON."""

import json
from pathlib import Path

import numpy as np

from benchmarks.harness import Files
from benchmarks.inputs import generated

CLASSES, LABELS_PER_IMAGE, PREDICTIONS_PER_IMAGE = 80, 7.4, 100
IMAGE_PX = np.array([640, 480])


def coco_files(frames: int, seed: int) -> Files:
    return generated(("coco", frames, seed), lambda folder: _write(folder, frames, seed), "labels.json", "results.json")


def _write(folder: Path, images: int, seed: int) -> None:
    """Synthetic labels with crowds. A fifth of the detections lie near a label; the rest are anywhere."""
    random = np.random.default_rng(seed)
    labelled, predicted = int(images * LABELS_PER_IMAGE), images * PREDICTIONS_PER_IMAGE
    image, cls, box = _anywhere(random, images, labelled)
    crowd, fill = random.random(labelled) < 0.01, random.uniform(0.4, 0.9, labelled)
    annotations = _records(
        id=np.arange(labelled) + 1,
        image_id=image,
        category_id=cls,
        bbox=box.round(2),
        area=(box[:, 2] * box[:, 3] * fill).round(2),
        iscrowd=crowd.astype(int),
    )
    document = {
        "images": [{"id": number, "width": 640, "height": 480} for number in range(images)],
        "categories": [{"id": number + 1, "name": f"class {number + 1}"} for number in range(CLASSES)],
        "annotations": annotations,
    }
    (folder / "labels.json").write_text(json.dumps(document))

    copied = random.integers(labelled, size=predicted // 5)
    slip = random.uniform(0.02, 0.3, len(copied))
    near = box[copied] + np.tile(box[copied, 2:], 2) * slip[:, None] * random.uniform(-1, 1, (len(copied), 4))
    strays = _anywhere(random, images, predicted - len(copied))
    image, cls, box = (np.concatenate(both) for both in zip((image[copied], cls[copied], near), strays, strict=True))
    score = np.concatenate([(1 - 3 * slip) * random.uniform(0.3, 1, len(slip)), random.beta(1, 8, len(strays[0]))])
    order = np.lexsort((-score, image))
    results = _records(
        image_id=image[order], category_id=cls[order], bbox=box[order].round(2), score=score[order].round(5)
    )
    (folder / "results.json").write_text(json.dumps(results))


def _anywhere(random: np.random.Generator, images: int, boxes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = np.minimum(random.lognormal(4, 0.9, (boxes, 1)) * random.lognormal(0, 0.3, (boxes, 2)), IMAGE_PX)
    popularity = 1 / np.arange(1, CLASSES + 1)
    cls = random.choice(CLASSES, boxes, p=popularity / popularity.sum()) + 1
    return random.integers(images, size=boxes), cls, np.hstack([random.random((boxes, 2)) * (IMAGE_PX - size), size])


def _records(**columns: np.ndarray) -> list[dict[str, object]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
