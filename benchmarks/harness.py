"""Timing calls and processes, peers' environments, and the rows that a benchmark prints."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

WORK = Path(__file__).parent / ".work"  # generated inputs and peers' environments
BEVLENS = Path(sys.executable).with_name("bevlens")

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


def timed(call: Callable[[], object], repeats: int = 5) -> float:
    """Median seconds, after one call that warms up."""
    call()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def timed_process(*command: object) -> Process:
    """Wall time and peak memory of a whole process, as a first load of inputs that the system has in memory."""
    preload(*command)
    with tempfile.TemporaryDirectory() as empty:
        measured = [sys.executable, "-c", _MEASURE, *map(str, command)]
        environment = os.environ | {"XDG_CACHE_HOME": empty}
        output, _, cost = subprocess.check_output(measured, env=environment, text=True).rstrip().rpartition("\n")
    seconds, peak_kb = map(float, cost.split())
    return Process(seconds, peak_kb / 1024, output)


def median_process(*command: object) -> Process:
    """The middle one of three runs, for processes short enough for chance to matter."""
    return sorted(timed_process(*command) for _ in range(3))[1]


def preload(*arguments: object) -> None:
    """Read the inputs among these arguments, so that whoever runs first does not wait for the disk."""
    for path in (each for each in arguments if isinstance(each, Path) and each.is_relative_to(WORK / "inputs")):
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


def generated(name: str, write: Callable[[Path], object]) -> Path:
    """A folder of synthetic input, written on first use. Put its size and seed in the name."""
    folder = WORK / "inputs" / name
    marker = folder.with_name(f"{name}.ready")
    if not marker.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)
        marker.touch()
        os.sync()  # or the writing would go on during the first timing
    return folder


def faster(what: str, ours: float, peer: float, target: float) -> None:
    """Print how many times faster than a peer we are."""
    _row(what, ours, peer, "s", f"{peer / ours:,.1f}x faster", f"at least {target:,g}x", peer / ours >= target)


def within(what: str, ours: float, floor: float, target: float, unit: str = "s") -> None:
    """Print our multiple of a floor."""
    _row(what, ours, floor, unit, f"{ours / floor:,.2f}x", f"at most {target:g}x", ours / floor <= target)


def at_least(what: str, ours: float, target: float, unit: str) -> None:
    print(f"| {what} | {ours:.3g} {unit} | | | at least {target:g}{'' if ours >= target else ', MISSED'} |", flush=True)


def note(what: str, value: str) -> None:
    print(f"| {what} | {value} | | | |", flush=True)


def _row(what: str, ours: float, other: float, unit: str, ratio: str, target: str, met: bool) -> None:
    print(
        f"| {what} | {ours:.4g} {unit} | {other:.4g} {unit} | {ratio} | {target}{'' if met else ', MISSED'} |",
        flush=True,
    )
