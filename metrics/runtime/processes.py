"""Other processes, for work that holds the GIL.

`multiprocessing` would either fork, which is unsafe beside threads, or run the caller's script again in each worker.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from typing import IO, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 16)


@contextmanager
def process_map(
    function: Callable[[Item], Value], items: Sequence[Item], most_workers: int
) -> Iterator[Iterator[Value]]:
    """The results in order, from new processes that start at once and end with the block.

    Each imports the modules that `function` needs, so those should be light. Whatever a worker fails to deliver is
    worked out here, so any error is raised as it would be without workers.
    """
    count = min(most_workers, CORES)
    if count < 2 or getattr(sys, "frozen", False):  # a frozen program's executable is not Python
        yield map(function, items)
        return
    with ExitStack() as workers:
        shares = [items[first::count] for first in range(count)]
        results = [_results(_started(function, share, workers), function, share) for share in shares]
        yield map(next, islice(cycle(results), len(items)))


def _started(function: Callable[[Item], object], items: Sequence[Item], workers: ExitStack) -> IO[bytes] | None:
    """The output of a new worker, which ends with `workers`. None if it cannot start."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with suppress(OSError):
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P: import nothing from the current folder
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        workers.enter_context(worker)
        workers.callback(worker.kill)
        assert worker.stdin
        with worker.stdin:
            pickle.dump((function, items), worker.stdin)
        return worker.stdout
    return None


def _results(output: IO[bytes] | None, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    done = 0
    with suppress(Exception):
        while output and done < len(items):
            yield pickle.load(output)
            done += 1
    yield from map(function, items[done:])


def _work() -> None:
    gc.set_threshold(50_000)  # decoding makes many short-lived tuples and no garbage
    function, items = pickle.load(sys.stdin.buffer)
    # In a thread, so that the work goes on while nobody reads the results.
    for value in ThreadPoolExecutor(1).map(function, items):
        pickle.dump(value, sys.stdout.buffer, protocol=5)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _work()
