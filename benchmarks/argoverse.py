"""Argoverse 2 against av2, and our own times for KITTI and Waymo, on synthetic files of validation size."""

import json

from benchmarks.harness import PEERS, evaluated, faster, note, official, peer_python, timed_process
from benchmarks.inputs.lidar_benchmarks import FRAMES, FRAMES_PER_LOG, benchmark_files

PEER_FRAMES = 4 * FRAMES_PER_LOG
PEER_NEEDS = "numpy pandas pyarrow polars scipy numba joblib opencv-python-headless universal-pathlib rich click"
PEER_NEEDS += " matplotlib pyproj pillow av tqdm"


def run(frames: int = FRAMES["av2"], seed: int = 0) -> None:
    """`frames` is for Argoverse 2. KITTI and Waymo get the same share of their validation sets."""
    # av2 itself asks for torch with CUDA, which scoring does not use.
    python = peer_python("av2", ["--no-deps", "av2==0.3.6"], PEER_NEEDS.split())
    part = min(frames, PEER_FRAMES)
    whole, sample, least = (benchmark_files("av2", count, seed) for count in (frames, part, 1))
    start_up, peer = (timed_process(python, PEERS / "av2_detection.py", folder) for folder, _ in (least, sample))
    ours, theirs = official(evaluated(sample), "boxes"), json.loads(peer.output)
    assert all(abs(ours[name] - value) < 1e-6 for name, value in theirs.items()), (ours, theirs)
    scaled = start_up.seconds + (peer.seconds - start_up.seconds) * (frames - 1) / max(part - 1, 1)
    what = f"Argoverse 2, {frames:,} frames, whole process (av2 with n_jobs=1, scaled from {part} frames)"
    faster(what, evaluated(whole, repeats=3).seconds, scaled)

    for name, title in (("kitti", "KITTI"), ("waymo", "Waymo")):
        count = max(1, FRAMES[name] * frames // FRAMES["av2"])
        evaluated(benchmark_files(name, 2, seed))  # compiles the kernels
        process = evaluated(benchmark_files(name, count, seed))
        note(f"{title}, {count:,} frames, whole process", process.cost)
