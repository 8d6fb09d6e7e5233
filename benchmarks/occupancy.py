"""Occ3D's mIoU and RayIoU against vectorised numpy, the cost of a control, and memory as the frames grow."""

import json
import sys
from pathlib import Path

from benchmarks.harness import PEERS, against, evaluated, faster, note, official, timed, timed_process
from benchmarks.inputs.grids import SCENE_FRAMES, occ3d_files
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.ray_iou import ray_iou
from bevlens.metrics.study import load

PEER_SCENES = 20
RAY_FRAMES = 4


def run(frames: int = 6019, seed: int = 0) -> None:
    """Every scene repeats the same 40 frames, so the peer's metric on some scenes is that of all."""
    scenes = -(-frames // SCENE_FRAMES)
    files, few = (occ3d_files(count * SCENE_FRAMES, seed) for count in (scenes, max(scenes // 10, 1)))
    folder, small = files[0].parent, few[0].parent
    evaluated(few)  # compiles the kernels
    tenth, whole, part = evaluated(few), evaluated(files), min(scenes, PEER_SCENES)
    peer = _peer("miou", folder, part * SCENE_FRAMES)
    assert abs(official(whole, "occupancy")["mIoU"] - peer["metric"]) < 1e-9
    what = (
        f"Occ3D mIoU, {scenes * SCENE_FRAMES:,} frames, whole process (np.load and bincount, scaled from {part} scenes)"
    )
    faster(what, whole.seconds, peer["seconds"] * scenes / part)
    against("Occupancy peak memory, against a tenth of the frames", whole.peak_mb, tenth.peak_mb, "MB")

    task = load(small).run().tasks["occupancy"]
    moved = timed(lambda: task.score({"mask": "lidar", "height": [0, 2]}, Subset(range_m=(0, 30))).summary(), 50)
    note("Occupancy summary at another mask, height and range", f"{1000 * moved:.2g} ms")
    subset, peer = Subset(frames=tuple(task.frames.ids[:RAY_FRAMES])), _peer("rayiou", small, RAY_FRAMES)
    assert abs(ray_iou(task, subset).summary["RayIoU"] - peer["metric"]) < 1e-6
    what = f"RayIoU from eight origins, {RAY_FRAMES} frames (vectorised numpy)"
    faster(what, timed(lambda: ray_iou(task, subset)), peer["seconds"])


def _peer(metric: str, folder: Path, frames: int) -> dict[str, float]:
    return json.loads(timed_process(sys.executable, PEERS / "occupancy_numpy.py", metric, folder, frames).output)
