"""Moving boxes as nuScenes' tables, and a tracking submission with gaps, switches and false tracks."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Files
from benchmarks.inputs import generated
from benchmarks.inputs.boxes import FRAMES_PER_SCENE, boxes, frame_ids
from benchmarks.inputs.nuscenes import in_world, table_rows
from bevlens.metrics.protocols.nuscenes import TRACKED_CLASSES

LABELLED, FALSE = 35, 75  # in each frame, of all ten classes
FALSE_TRACK_FRAMES = 4


def tracking_files(frames: int, seed: int) -> Files:
    return generated(("nuscenes_tracks", frames, seed), lambda folder: _write(folder, frames, seed), "", "results.json")


def _write(folder: Path, frames: int, seed: int) -> None:
    random, ids, ego = np.random.default_rng(seed), frame_ids(frames), np.zeros((frames, 3))
    labels = _moving(frames, seed, LABELLED, FRAMES_PER_SCENE)
    (folder / "v1.0-trainval").mkdir()
    for name, rows in _linked(table_rows(labels, ids, ego, 0), labels["track"].tolist()).items():
        (folder / "v1.0-trainval" / f"{name}.json").write_text(json.dumps(rows))

    found = labels[random.random(len(labels)) < 0.85].copy()
    found[["x", "y"]] += random.normal(0, 0.6, (len(found), 2))
    switches = pd.Series(random.random(len(found)) < 0.03, found.index).groupby(found["track"]).cumsum()
    found = found.assign(track=found["track"] + "-" + switches.astype(str), score=random.beta(4, 2, len(found)))
    false = _moving(frames, seed + 1, FALSE, FALSE_TRACK_FRAMES)
    predictions = pd.concat([found, false.assign(track="f" + false["track"], score=random.beta(2, 4, len(false)))])
    predictions = predictions[predictions["class"].isin(TRACKED_CLASSES)]
    results: dict[str, list[dict]] = {token: [] for token in ids}
    fields = predictions[["track", "class", "score"]].to_numpy().tolist()
    for box, (track, name, score) in zip(in_world(predictions, ego), fields, strict=True):
        tracked = {"velocity": [0, 0], "tracking_id": track, "tracking_name": name, "tracking_score": score}
        results[box["sample_token"]].append(box | tracked)
    (folder / "results.json").write_text(json.dumps({"meta": {"use_lidar": True}, "results": results}))


def _moving(frames: int, seed: int, per_frame: int, length: int) -> pd.DataFrame:
    """Boxes that start anew every `length` frames, and keep their velocity until then."""
    table = boxes(frames, seed, labelled=per_frame, predicted=per_frame)[0]
    age = table["frame"].cat.codes.to_numpy().astype(int) % length
    first = np.arange(len(table)) - age * per_frame
    kept = table.columns.difference(["frame", "scene", "lidar_points"])
    table[kept] = table[kept].iloc[first].reset_index(drop=True)
    table[["x", "y"]] += 0.1 * age[:, None] * table[["vx", "vy"]].to_numpy()
    return table.assign(track=[f"i{number:031x}" for number in first])


def _linked(rows: dict[str, list[dict]], tracks: list[str]) -> dict[str, list[dict]]:
    """The devkit follows each scene from sample to sample."""
    for annotation, track in zip(rows["sample_annotation"], tracks, strict=True):
        annotation["instance_token"] = track
    for number, scene in enumerate(rows["scene"]):
        samples = rows["sample"][number * FRAMES_PER_SCENE : (number + 1) * FRAMES_PER_SCENE]
        scene |= {"first_sample_token": samples[0]["token"], "last_sample_token": samples[-1]["token"]}
        for sample, following in pairwise(samples):
            sample["next"], following["prev"] = following["token"], sample["token"]
    return rows
