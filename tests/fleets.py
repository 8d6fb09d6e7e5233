"""Small synthetic fleets, with what makes splitting hard: ties, empty frames, rare classes, blank columns."""

import numpy as np
import pandas as pd

SCENES, FRAMES = 6, 5


def drive(seed=0):
    """Labels and predictions. Frame ids repeat between scenes, and s4's predictions are the worst."""
    rng = np.random.default_rng(seed)
    count = SCENES * FRAMES * 8
    labels = pd.DataFrame(
        {
            "scene": np.repeat([f"s{number}" for number in range(SCENES)], FRAMES * 8),
            "frame": np.tile(np.repeat(np.arange(FRAMES), 8), SCENES),
            "class": rng.choice(["car", "pedestrian", "truck"], count),
            **{axis: rng.uniform(-25, 25, count) for axis in "xy"},
            **{"z": 0.8, "length": 4.0, "width": 2.0, "height": 1.6},
            "yaw": rng.uniform(-3, 3, count),
            **{speed: rng.normal(0, 3, count) for speed in ("vx", "vy")},
        }
    )
    predictions = pd.concat([labels.sample(frac=0.9, random_state=seed + n) for n in range(3)]).sort_index()
    predictions = predictions.reset_index(drop=True)
    spread = np.where(predictions["scene"] == "s4", 3.0, 0.4)
    for name in ("x", "y", "yaw", "vx"):
        predictions[name] += rng.normal(0, spread / (4 if name == "yaw" else 1))
    predictions["score"] = rng.integers(1, 10, len(predictions)) / 10
    predictions.loc[predictions["scene"] == "s0", ["vx", "vy"]] = np.nan
    predictions.loc[:3, "class"], predictions.loc[len(predictions) - 1, "class"] = "Car", "tram"
    labels.loc[:20, "class"], labels.loc[count - 1, "class"] = "CAR", "bus"
    labels["occlusion"] = np.where(labels["scene"] == "s5", rng.random(count), np.nan)
    labels["note"] = np.where(labels.index == 100, "blurred", "1")
    is_in = lambda table, scene, frame: (table["scene"] == scene) & (table["frame"] == frame)  # noqa: E731
    return labels[~is_in(labels, "s1", 2)], predictions[~is_in(predictions, "s2", 3)]


def sharded(table, folder, count=3, name="part"):
    """The rows in random order, so that every file and row group holds some of most frames."""
    folder.mkdir(parents=True)
    shuffled = table.sample(frac=1, random_state=1)
    for number in range(count):
        shuffled[number::count].to_parquet(folder / f"{name}-{number}.parquet", index=False, row_group_size=90)
    return folder


def saved(table, path, rows=70):
    table.to_parquet(path, index=False, row_group_size=rows)
    return path
