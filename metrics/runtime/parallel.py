"""Compiled loops, and the threads that they are spread over."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numba
from numba.core import event
from numpy.typing import NDArray

from bevlens.metrics.runtime import progress, reads
from bevlens.metrics.runtime.processes import CORES

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Value = TypeVar("Value")

_LARGEST_CHUNK = 2**18  # so that working arrays stay small
# A cluster's way to do `in_parts`, while one is in use.
spreader: ContextVar[Callable[..., Iterator[Any]] | None] = ContextVar("spreader", default=None)


def kernel(function: Function) -> Function:
    """Compile on first use, once per install, to run without the GIL.

    numba's own `parallel=True` is not safe when two viewers call a kernel at once; use `in_chunks`.
    """
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        compiled: Function = jit(cache=True)
    except RuntimeError:  # no cache folder can be written, so each process compiles for itself
        compiled = jit()
    return compiled


class _Compiling(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: object) -> None:
        progress.report("Compiling for this machine, once")

    def on_end(self, compilation: object) -> None:
        """The next step reports itself."""


event.register("numba:compile", _Compiling())


def thread_map(function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """Map in order over threads. Only a few results exist at a time, so they may be large."""
    function = reads.carried(function)
    with ThreadPoolExecutor(CORES) as pool:
        pending: deque[Future[Value]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * CORES:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_parts(function: Callable[[NDArray[Any]], Value], frames: NDArray[Any], doing: str) -> Iterator[Value]:
    """Call `function` on runs of these frames, in order: on all at once, or on a cluster's workers if one is in use."""
    spread = spreader.get()
    return spread(function, frames, doing) if spread and len(frames) else iter([function(frames)])


def in_chunks(function: Callable[[slice], Value], count: int, smallest: int = 20_000) -> list[Value]:
    """Call `function` on slices that cover 0..count, in threads once there are several of the `smallest` size."""
    chunks = min(count // smallest, max(4 * CORES, count // _LARGEST_CHUNK))
    if chunks < 2:
        return [function(slice(0, count))]
    edges = [count * chunk // chunks for chunk in range(chunks + 1)]
    return list(thread_map(function, (slice(start, stop) for start, stop in pairwise(edges))))
