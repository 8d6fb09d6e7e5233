"""`bevlens eval --scheduler` on a fleet's boxes, with two workers of 4 GB and one thread each on this machine.

Each shard is drawn anew, so no score repeats. A fleet too large for one machine is not compared with one.
"""

import json
import resource
import sys
import time
from pathlib import Path

import pandas as pd
from distributed import Client, LocalCluster

from benchmarks.harness import BEVLENS, Files, against, evaluated, note, timed_process
from benchmarks.inputs import generated
from benchmarks.inputs.boxes import box_files, boxes

FLEET_FRAMES, SHARD_FRAMES, ONE_MACHINE_FRAMES = 300_000, 2000, 30_000
OPEN_SCENES = """
import sys
from bevlens.metrics.fleet.scenes import load_scenes
from bevlens.metrics.project.file import Project
load_scenes(Project.of(sys.argv[1], [sys.argv[2]]), sys.argv[3:])
"""


def run(frames: int = FLEET_FRAMES, seed: int = 0) -> None:
    files, what = fleet_files(frames, seed), f"Fleet of {frames:,} frames of 300 predictions"
    evaluated(box_files(2, seed))  # compiles the kernels
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="4GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=quiet,
    )
    with cluster, Client(cluster) as client:
        before, own_before = client.run(_usage), _processor_seconds()
        process = timed_process(BEVLENS, "eval", *files, "--scheduler", cluster.scheduler_address, "--json", "-")
        after, own_seconds = client.run(_usage), _processor_seconds() - own_before
    if before.keys() != after.keys():
        sys.exit("A worker ran out of memory.")
    note(f"{what}: wall time, and the command's peak memory", process.cost)
    note(f"{what}: processor time of the command and the scheduler", f"{own_seconds:.3g} s")
    for number, (worker, (seconds, peak_mb)) in enumerate(after.items(), 1):
        note(
            f"{what}: worker {number}, processor time and peak memory",
            f"{seconds - before[worker][0]:.3g} s, {peak_mb:,.0f} MB",
        )
    result = json.loads(process.output)
    worst = list(result["boxes"].pop("worst_scenes"))[:3]
    note(
        f"{what}: loading the three worst scenes", timed_process(sys.executable, "-c", OPEN_SCENES, *files, *worst).cost
    )
    if frames <= ONE_MACHINE_FRAMES:
        alone = evaluated(files)
        against(f"{what} (one machine, {alone.peak_mb:,.0f} MB)", process.seconds, alone.seconds)
        if result != json.loads(alone.output):
            sys.exit("The cluster's result differs from one machine's.")


def fleet_files(frames: int, seed: int) -> Files:
    names = "labels", "predictions"

    def write(folder: Path) -> None:
        for number, start in enumerate(range(0, frames, SHARD_FRAMES)):
            for name, table in zip(
                names, boxes(min(SHARD_FRAMES, frames - start), 10_000 * seed + number), strict=True
            ):
                (folder / name).mkdir(exist_ok=True)
                _renamed(table, number).to_parquet(
                    folder / name / f"part-{number}.parquet", index=False, use_dictionary=["scene", "frame", "class"]
                )

    return generated(("fleet", frames, seed), write, *names)


def _renamed(table: pd.DataFrame, shard: int) -> pd.DataFrame:
    """With scenes and frames of the shard's own, and all but the scores in single precision."""
    own = {name: table[name].cat.rename_categories(lambda old: f"{shard:03}-{old}") for name in ("scene", "frame")}
    return table.assign(**own).astype({name: "float32" for name in table.select_dtypes("float64") if name != "score"})


def _usage() -> tuple[float, float]:
    """Processor seconds and peak MB of the process that calls it. getrusage would start from its parent's peak."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return time.process_time(), int(status["VmHWM"].split()[0]) / 1024


def _processor_seconds() -> float:
    """Of this process, which is the scheduler, and of the commands that it has waited for."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
