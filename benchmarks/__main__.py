"""Run the benchmarks, and print one Markdown table."""

import argparse
import inspect
import subprocess
import sys
from importlib import import_module

from benchmarks.harness import empty_cache

TOPICS = (
    *("boxes", "argoverse", "maps", "occupancy", "images", "tracks", "amota", "evaluator"),
    *("failures", "tuning", "compare", "pages", "starts", "scale", "fleet"),
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; else all")
parser.add_argument("--only", nargs="+", metavar="PART", help="some parts of scale or of starts, such as occupancy")
parser.add_argument("--size", type=float, default=1, help="a multiple of validation size, such as 0.01 or 10")
parser.add_argument("--seed", type=int, default=0, help="of the synthetic inputs")
parser.add_argument("--no-header", action="store_true", help="leave out the table's first two lines")
given = parser.parse_args()
if unknown := set(given.topics) - set(TOPICS):
    parser.error(f"there is no topic {unknown.pop()}")
topic = import_module(f"benchmarks.{given.topics[0]}") if len(given.topics) == 1 else None
parts = getattr(topic, "PARTS", ())
if not set(given.only or ()) <= set(parts):
    parser.error(f"--only takes {', '.join(parts)}" if parts else "--only needs one topic: scale or starts")

if not given.no_header:
    print("| What (against) | bevlens | Peer or floor | Ratio |\n| --- | --- | --- | --- |", flush=True)
if topic:
    validation_size = inspect.signature(topic.run).parameters["frames"].default
    with empty_cache():
        topic.run(max(2, round(validation_size * given.size)), given.seed, *([given.only] if given.only else []))
else:  # each in a process of its own, so that none inherits another's memory or caches
    shared = [f"--size={given.size}", f"--seed={given.seed}", "--no-header"]
    codes = [subprocess.call([sys.executable, "-m", "benchmarks", name, *shared]) for name in given.topics or TOPICS]
    sys.exit(any(codes))
