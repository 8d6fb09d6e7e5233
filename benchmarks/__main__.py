"""Run the benchmarks, and print one Markdown table."""

import argparse
import inspect
import subprocess
import sys
from importlib import import_module

TOPICS = ("boxes", "argoverse", "maps", "occupancy", "images", "tracks", "failures", "tuning", "pages", "scale")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; else all")
parser.add_argument("--size", type=float, default=1, help="a multiple of validation size, such as 0.01 or 10")
parser.add_argument("--seed", type=int, default=0, help="of the synthetic inputs")
parser.add_argument("--no-header", action="store_true", help="leave out the table's first two lines")
given = parser.parse_args()
if unknown := set(given.topics) - set(TOPICS):
    parser.error(f"there is no topic {unknown.pop()}")

if not given.no_header:
    print("| What (against) | bevlens | Peer or floor | Ratio | Target |\n| --- | --- | --- | --- | --- |", flush=True)
if len(given.topics) == 1:
    run = import_module(f"benchmarks.{given.topics[0]}").run
    validation_size = next(iter(inspect.signature(run).parameters.values())).default
    run(max(2, round(validation_size * given.size)), given.seed)
else:  # each in a process of its own, so that none inherits another's memory or caches
    shared = [f"--size={given.size}", f"--seed={given.seed}", "--no-header"]
    codes = [subprocess.call([sys.executable, "-m", "benchmarks", topic, *shared]) for topic in given.topics or TOPICS]
    sys.exit(any(codes))
