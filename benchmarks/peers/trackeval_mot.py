"""TrackEval on a MOT17 folder. Prints its metrics, and the seconds that it took once the files were loaded."""

import contextlib
import json
import sys
import time
from pathlib import Path

import trackeval

folder = Path(sys.argv[1])
lengths = json.loads((folder / "lengths.json").read_text())
with contextlib.redirect_stdout(sys.stderr):
    quiet = {"PRINT_CONFIG": False}
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(folder / "labels"),
            "TRACKERS_FOLDER": str(folder),
            "TRACKERS_TO_EVAL": ["tracker"],
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": lengths,
            **quiet,
        }
    )
    families = [trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(quiet), trackeval.metrics.Identity(quiet)]
    start = time.perf_counter()
    raw = {name: dataset.get_raw_seq_data("tracker", name) for name in lengths}
    loaded = time.perf_counter()
    data = {name: dataset.get_preprocessed_seq_data(each, "pedestrian") for name, each in raw.items()}
    metrics = {}
    for family in families:
        metrics |= family.combine_sequences({name: family.eval_sequence(each) for name, each in data.items()})
    done = time.perf_counter()
means = {name: float(value.mean() if hasattr(value, "mean") else value) for name, value in metrics.items()}
print(json.dumps({"metrics": means, "scoring_s": done - loaded, "total_s": done - start}))
