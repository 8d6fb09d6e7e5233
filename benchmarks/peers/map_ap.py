"""MapTR's mAP in vectorised numpy, scipy and shapely, with each distance computed once.

Usage: map_ap.py LABELS PREDICTIONS. Prints the mAP, and the seconds spent after the imports.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial.distance import cdist

SAMPLES = 100
THRESHOLDS = (0.5, 1.0, 1.5)


def resampled(vectors):
    lines = []
    for vector in vectors:
        points = np.array(vector["pts"])
        along = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
        places = np.linspace(0, along[-1], SAMPLES)
        lines.append([np.interp(places, along, axis) for axis in points.T])
    return np.array(lines).transpose(0, 2, 1)


def distances(predicted, labelled):
    table = cdist(predicted.reshape(-1, 2), labelled.reshape(-1, 2)).reshape(len(predicted), SAMPLES, -1, SAMPLES)
    chamfer = (table.min(axis=3).mean(axis=1) + table.min(axis=1).mean(axis=2)) / 2
    first, second = (
        shapely.buffer(shapely.linestrings(lines), 2.0, cap_style="flat", join_style="mitre")
        for lines in (predicted, labelled)
    )
    return np.where(shapely.intersects(first[:, None], second), chamfer, 100.0)


def class_ap(frames, cls):
    scores, nearest, least, labels = [], [], [], 0
    for frame in frames:
        labelled, predicted = ([vector for vector in side if vector["type"] == cls] for side in frame)
        table = np.full((len(predicted), 1), np.inf)
        if labelled and predicted:
            table = distances(resampled(predicted), resampled(labelled))
        scores += [vector["confidence_level"] for vector in predicted]
        nearest.append(labels + table.argmin(axis=1))
        least.append(table.min(axis=1))
        labels += len(labelled)
    order = np.argsort(-np.array(scores))
    nearest, least = np.concatenate(nearest)[order], np.concatenate(least)[order]
    aps = []
    for threshold in THRESHOLDS:
        close, hit = np.flatnonzero(least <= threshold), np.zeros(len(order), bool)
        hit[close[np.unique(nearest[close], return_index=True)[1]]] = True
        precision = hit.cumsum() / np.arange(1, len(hit) + 1)
        aps.append(np.maximum.accumulate(precision[::-1])[::-1][hit].sum() / labels)
    return np.mean(aps)


if __name__ == "__main__":
    start = time.perf_counter()
    truth, results = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
    by_token = {sample["sample_token"]: sample["vectors"] for sample in results["results"]}
    frames = [(sample["vectors"], by_token[sample["sample_token"]]) for sample in truth["GTs"]]
    mean_ap = np.mean([class_ap(frames, cls) for cls in range(3)])
    print(json.dumps({"mAP": mean_ap, "seconds": time.perf_counter() - start}))
