"""nuscenes-devkit's tracking metrics for a folder with `v1.0-trainval` and `results.json`, and their time, as JSON."""

import contextlib
import json
import sys
import tempfile
import time

from nuscenes.eval.common import loaders
from nuscenes.eval.common.config import config_factory
from nuscenes.eval.tracking import loaders as track_loaders
from nuscenes.eval.tracking.evaluate import TrackingEval

folder = sys.argv[1]
with open(f"{folder}/v1.0-trainval/scene.json") as file:  # noqa: PTH123
    scenes = [scene["name"] for scene in json.load(file)]
# The devkit knows its splits by the names of real scenes.
loaders.create_splits_scenes = lambda: {"val": scenes}
track_loaders.get_scenes_of_split = lambda *arguments, **named: scenes
with tempfile.TemporaryDirectory() as output, contextlib.redirect_stdout(sys.stderr):
    config = config_factory("tracking_nips_2019")
    evaluation = TrackingEval(config, f"{folder}/results.json", "val", output, "v1.0-trainval", folder, verbose=False)
    start = time.perf_counter()
    metrics = evaluation.evaluate()[0].serialize()
    seconds = time.perf_counter() - start
print(json.dumps({"metrics": metrics, "scoring_s": seconds}))
