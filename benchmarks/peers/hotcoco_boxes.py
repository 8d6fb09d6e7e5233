"""Score COCO files with hotcoco: LABELS RESULTS [--timed]. The last line printed is JSON."""

import json
import statistics
import sys
import time

from hotcoco import COCO, COCOeval

labels = COCO(sys.argv[1])
results = labels.load_res(sys.argv[2])


def evaluated(**params):
    evaluation = COCOeval(labels, results, "bbox")
    for name, value in params.items():
        setattr(evaluation.params, name, value)
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


def seconds(**params):
    taken = []
    for _ in range(5):
        start = time.perf_counter()
        evaluated(**params)
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)


evaluation = evaluated()
evaluation.summarize()
report = {"metrics": list(evaluation.stats)}
if "--timed" in sys.argv:
    report["twelve_s"] = seconds()
    report["one_threshold_s"] = seconds(iou_thrs=[0.5], area_rng=[[0, 1e10]], area_rng_lbl=["all"], max_dets=[100])
print(json.dumps(report))
