"""Small files of image boxes."""

import json

import numpy as np

from bevlens.metrics import evaluate


def write_folder(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def write_coco(folder, labels, results, classes=("car", "bus"), images=(1, 2)):
    """A box is a dict with "bbox". It is a car in image 1 unless it says otherwise."""
    usual = {"image_id": 1, "category_id": 1}
    document = {
        "images": [{"id": image, "file_name": f"photo{image}.jpg", "width": 640, "height": 480} for image in images],
        "categories": [{"id": number, "name": name} for number, name in enumerate(classes, 1)],
        "annotations": [usual | box for box in labels],
    }
    (folder / "labels.json").write_text(json.dumps(document))
    (folder / "results.json").write_text(json.dumps([usual | {"score": 0.9} | box for box in results]))
    return folder / "labels.json", folder / "results.json"


def scored(*paths, **options):
    return evaluate(*paths, **options)["images"]


def scattered(count=60, images=6, classes=4, seed=0):
    """Rows of image from 1, class from 0, left, top, width, height. Most are wider and taller than their offset."""
    random = np.random.default_rng(seed)
    image, cls = random.integers(1, images + 1, count), random.integers(classes, size=count)
    return np.column_stack([image, cls, random.integers(60, 150, (count, 2)), random.integers(150, 200, (count, 2))])
