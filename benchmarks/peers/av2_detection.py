"""Score a folder of Argoverse 2 files with av2, and print its unrounded means."""

import json
import sys
from pathlib import Path

import pandas as pd
from av2.evaluation.detection import eval as detection
from av2.evaluation.detection.utils import DetectionCfg

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    files = sorted(folder.glob("*/annotations.feather"))
    labels = pd.concat([pd.read_feather(path).assign(log_id=path.parent.name) for path in files], ignore_index=True)
    predictions = pd.read_feather(folder / "detections.feather")
    detection.NUM_DECIMALS = 12
    *_, metrics = detection.evaluate(predictions, labels, DetectionCfg(eval_only_roi_instances=False), n_jobs=1)
    means = metrics.loc["AVERAGE_METRICS"]
    print(json.dumps({name if name == "CDS" else f"m{name}": mean for name, mean in means.items()}))
