"""nuScenes tracking against the devkit's TrackingEval, which is timed on a few scenes and scaled by the frames."""

import json

from benchmarks.harness import PEERS, evaluated, faster, official, peer_python, timed_process
from benchmarks.inputs.nuscenes_tracks import tracking_files

PEER_FRAMES = 80


def run(frames: int = 6019, seed: int = 0) -> None:
    python = peer_python("nuscenes_tracking", ["nuscenes-devkit==1.2.0", "motmetrics==1.4.0", "pandas<3"])
    part = tracking_files(few := min(frames, PEER_FRAMES), seed)
    peer = json.loads(timed_process(python, PEERS / "nuscenes_tracking.py", part[0]).output)
    for name, value in official(evaluated(part), "tracks").items():
        assert abs(value - peer["metrics"][name.lower()]) < 1e-6, (name, value, peer["metrics"][name.lower()])

    ours = evaluated(tracking_files(frames, seed), repeats=3)
    what = f"nuScenes tracking, {frames:,} frames, whole process (nuscenes-devkit's scoring of {few}, scaled)"
    faster(what, ours.seconds, peer["scoring_s"] * frames / few)
