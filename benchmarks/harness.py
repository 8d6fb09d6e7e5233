"""Timing calls and processes, peers' environments, and the rows that a benchmark prints."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

WORK = Path(__file__).parent / ".work"  # generated inputs and peers' environments
INPUTS = WORK / "inputs"
PEERS = Path(__file__).parent / "peers"
BEVLENS = Path(sys.executable).with_name("bevlens")
Files = tuple[Path, Path]  # labels and predictions

# A small process in between, because a child starts with its parent's peak memory.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(f"\\n{time.perf_counter() - start} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
"""

# As installing a wheel does. The peers' packages have their bytecode too.
for package in ("metrics", "dashboard"):
    compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)


class Process(NamedTuple):
    seconds: float
    peak_mb: float
    output: str

    @property
    def cost(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_mb:,.0f} MB"


def timed(call: Callable[[], object], repeats: int = 5) -> float:
    """Median seconds, after one call that warms up."""
    call()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


@contextmanager
def empty_cache() -> Iterator[Path]:
    """Processes that start in the block share a new folder for their cache and their review marks."""
    temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # the cache may still be writing
    with temporary as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder, XDG_DATA_HOME=folder):
        yield Path(folder)


def measured(*command: object) -> Process:
    """Wall time and peak memory of a whole process."""
    printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)], text=True)
    output, _, cost = printed.rstrip().rpartition("\n")
    seconds, peak_kb = map(float, cost.split())
    return Process(seconds, peak_kb / 1024, output)


def timed_process(*command: object) -> Process:
    """A whole process, as a first load of inputs that the system has in memory."""
    preload(*command)
    with empty_cache():
        return measured(*command)


def evaluated(files: Files, repeats: int = 1) -> Process:
    """The median first load by `bevlens eval`."""
    return sorted(timed_process(BEVLENS, "eval", *files, "--json", "-") for _ in range(repeats))[repeats // 2]


def official(process: Process, task: str) -> dict[str, float]:
    """The benchmark's own metrics, as `bevlens eval` printed them."""
    return json.loads(process.output)[task]["official"]["summary"]


def preload(*arguments: object) -> None:
    """Read the inputs among these arguments, so that whoever runs first does not wait for the disk."""
    for path in (each for each in arguments if isinstance(each, Path) and each.is_relative_to(INPUTS)):
        for file in filter(Path.is_file, (path, *path.rglob("*"))):
            with file.open("rb") as opened:
                while opened.read(2**22):
                    pass


def peer_python(name: str, *installs: list[str]) -> Path:
    """The Python of a peer's own environment, built on first use. Each install is one list of pip arguments."""
    folder = WORK / "peers" / name
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True, clear=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        (folder / "ready").touch()
    return python


def faster(what: str, ours: float, peer: float) -> None:
    """Print how many times faster than a peer we are."""
    _row(what, f"{ours:.4g} s", f"{peer:.4g} s", f"{peer / ours:,.1f}x faster")


def against(what: str, ours: float, floor: float, unit: str = "s") -> None:
    """Print our multiple of a floor."""
    _row(what, f"{ours:.4g} {unit}", f"{floor:.4g} {unit}", f"{ours / floor:,.2f}x")


def note(what: str, value: str) -> None:
    _row(what, value, "", "")


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
