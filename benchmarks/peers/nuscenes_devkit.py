"""nuscenes-devkit's detection metrics for a folder with `v1.0-trainval` and `results.json`, as JSON."""

import json
import sys
import tempfile

from nuscenes import NuScenes
from nuscenes.eval.common import loaders
from nuscenes.eval.common.config import config_factory
from nuscenes.eval.detection.evaluate import DetectionEval

folder = sys.argv[1]
tables = NuScenes("v1.0-trainval", folder, verbose=False)
# The devkit knows its splits by the names of real scenes.
loaders.create_splits_scenes = lambda: {"val": [scene["name"] for scene in tables.scene]}
with tempfile.TemporaryDirectory() as output:
    config = config_factory("detection_cvpr_2019")
    metrics, _ = DetectionEval(tables, config, f"{folder}/results.json", "val", output, verbose=False).evaluate()
print(json.dumps({"mAP": metrics.mean_ap, "NDS": metrics.nd_score}))
