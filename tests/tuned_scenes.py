"""Seeded synthetic boxes in many scenes, with as many runs as a test needs."""

import numpy as np
import pandas as pd


def synthetic_labels(seed, scenes=10, frames=3, objects=6):
    random = np.random.default_rng(seed)
    frame = np.repeat(np.arange(scenes * frames), objects)
    place = np.tile(np.arange(objects), scenes * frames)
    return pd.DataFrame(
        {
            "frame": [f"f{number}" for number in frame],
            "scene": [f"s{number}" for number in frame // frames],
            "class": random.choice(["car", "van"], len(frame)),
            "x": 5.0 + 10 * place,
            "y": random.uniform(-5, 5, len(frame)),
            "length": 4.0,
            "width": 2.0,
            "yaw": 0.0,
        }
    )


def synthetic_run(labels, seed, error_m=0.4, digits=2):
    """Two guesses at each label. `error_m` is one number or one per label. Rounding makes scores tie."""
    random = np.random.default_rng(seed)
    run = pd.concat([labels, labels], ignore_index=True)
    spread = np.tile(np.broadcast_to(error_m, len(labels)), 2) * np.repeat([1, 3], len(labels))
    shift = random.normal(0, spread)
    score = np.clip(0.8 - 0.3 * np.abs(shift) + random.normal(0, 0.15, len(run)), 0.01, 1).round(digits)
    return run.assign(y=run["y"] + shift, yaw=random.normal(0, 0.1, len(run)), score=score)
