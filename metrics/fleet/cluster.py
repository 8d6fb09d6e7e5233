"""The one module that speaks to Dask."""

import logging
import operator
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.runtime import parallel, progress
from bevlens.metrics.runtime.errors import InputError, ResourceError

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client, Future

Value = TypeVar("Value")

CONNECT_S = 5
WITHOUT_WORKERS_S = 300  # a cluster that scales on demand starts its workers only once there is work
_MOST_FRAMES = 500  # of grids in one task
_TASKS_PER_THREAD = 4


@contextmanager
def connected(address: str) -> Iterator["Client"]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scoring on a cluster needs Dask: pip install 'bevlens[cluster]'.") from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("give the address of a Dask scheduler, such as tcp://HOST:8786.")
    progress.report(f"Connecting to {address}")
    logging.disable(logging.ERROR)  # Dask logs a traceback for each failure that becomes a message here
    try:
        _require_scheduler(address)
        with Client(address, timeout=CONNECT_S, set_as_default=False) as client:
            yield client
    finally:
        logging.disable(logging.NOTSET)


def _require_scheduler(address: str) -> None:
    """A client would wait for ever on a port where something else listens, such as Dask's own dashboard."""
    import asyncio

    from distributed import Security, rpc

    async def kind() -> str:
        async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
            return str((await server.identity())["type"])

    try:
        if (found := asyncio.run(asyncio.wait_for(kind(), CONNECT_S))) == "Scheduler":
            return
        reason = f"it is a {found}"
    except ValueError as error:
        reason = str(error)
    except Exception:  # whatever another kind of server's answer is taken for
        reason = f"none answered within {CONNECT_S} s"
    raise InputError(f"found no Dask scheduler at {address}: {reason}. An address looks like tcp://HOST:8786.")


@dataclass(frozen=True)
class Cluster:
    """Tasks only read and compute, so Dask can repeat those of a worker that dies."""

    client: "Client"

    def task(self, function: Callable[..., object], *arguments: object) -> "Delayed":
        """A call on a worker. An argument that is a task, or a list of tasks, stands for its result."""
        from dask.delayed import delayed

        task: Delayed = delayed(function, pure=False)(*arguments)
        return task

    def shared(self, value: object) -> "Delayed":
        """A value that is sent once, however many tasks take it."""
        from dask.delayed import delayed

        task: Delayed = delayed(value, pure=False, traverse=False)
        return task

    def started(self, tasks: Sequence["Delayed"]) -> list["Future"]:
        """Their results stay on the workers for as long as these are held."""
        with self._explaining(), warnings.catch_warnings():
            # Scattering instead would lose the data with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self.client.compute(list(tasks), optimize_graph=False))

    def results(self, tasks: Sequence["Delayed"], doing: str) -> Iterator[Any]:
        """In order. The first failure ends the rest."""
        waiting = deque(self.started(tasks))
        try:
            with self._explaining():
                while waiting:
                    self._wait_for_first(waiting, doing, len(tasks))
                    yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.release()

    def require_ready(self, paths: Sequence[Path]) -> None:
        """Every worker must have this version of bevlens, and see these files."""
        with self._explaining():
            versions = self.client.run(version, "bevlens", on_error="return")
            seen = {path: self.client.run(os.path.exists, path, on_error="return") for path in paths if path.exists()}
        for worker, found in versions.items():
            if isinstance(found, str | ImportError) and found != version("bevlens"):
                has = f"bevlens {found}" if isinstance(found, str) else "no bevlens"
                raise ResourceError(f"the worker {worker} has {has}. Install {version('bevlens')} there, as here.")
        for path, by_worker in seen.items():
            if blind := [worker for worker, exists in by_worker.items() if exists is False]:
                raise InputError(f"the worker {blind[0]} cannot see this. All machines need it at the same path.", path)

    @contextmanager
    def counting_grids(self) -> Iterator[None]:
        """Meanwhile, each pass over the frames of grids runs on the workers."""
        token = parallel.spreader.set(self._in_parts)
        try:
            yield
        finally:
            parallel.spreader.reset(token)

    def _in_parts(self, function: Callable[[Ints], Value], frames: Ints, doing: str) -> Iterator[Value]:
        with self._explaining():
            threads = sum(self.client.nthreads().values())
        parts = np.array_split(
            frames, min(len(frames), max(_TASKS_PER_THREAD * threads, len(frames) // _MOST_FRAMES + 1))
        )
        shared = self.shared(function)
        return self.results([self.task(operator.call, shared, part) for part in parts], doing)

    def _wait_for_first(self, waiting: Sequence["Future"], doing: str, total: int) -> None:
        had_workers = monotonic()
        while not waiting[0].done():
            with suppress(TimeoutError):
                waiting[0].exception(timeout=0.5)
                return
            if failed := [future for future in waiting if future.status == "error"]:
                failed[0].result()
            if self.client.status != "running":
                raise CancelledError
            if self.client.nthreads():
                had_workers = monotonic()
                progress.report(doing, 1 - sum(not future.done() for future in waiting) / total)
            elif monotonic() - had_workers > WITHOUT_WORKERS_S:
                raise ResourceError(f"the cluster has had no worker for {WITHOUT_WORKERS_S} seconds.")
            else:
                progress.report("Waiting for a worker")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            problem = "several workers died on the same task, most likely for lack of memory."
            raise ResourceError(f"{problem} Give each thread 2 GB or more.") from None
        except (CancelledError, OSError) as error:
            raise ResourceError("the connection to the Dask scheduler was lost.") from error
        except ModuleNotFoundError as error:
            raise ResourceError(
                f"the scheduler and the workers need the same packages as this machine: {error}."
            ) from None
