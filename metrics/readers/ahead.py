"""Decoding a long file of predictions in other processes while the labels are read."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from bevlens.metrics.data.arrays import Groups
from bevlens.metrics.readers import json_blocks
from bevlens.metrics.readers.boxes import nuscenes_submission
from bevlens.metrics.readers.images import coco
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.disk_cache import cached_by_files
from bevlens.metrics.runtime.errors import InputError, reading


@contextmanager
def decoding_ahead(inputs: Iterable[object]) -> Iterator[None]:
    """Starts on those of these inputs that are long files, for their readers to take over within the block."""
    with ExitStack() as started:
        for path in (each for each in inputs if isinstance(each, Path)):
            with suppress(InputError), reading(path):  # it is reported when the file's turn comes
                if path.stat().st_size >= 2 * json_blocks.WORKER_BYTES:
                    _start(Source(path, is_labels=False), started)
        yield


def _start(source: Source, started: ExitStack) -> None:
    reader = next((each for each in (nuscenes_submission, coco) if each.recognises(source)), None)
    if reader and (decoding := reader.decoding(source)):

        def start() -> None:
            started.enter_context(decoding.ahead())
            Groups(np.zeros(0, np.int64), 0)  # numba takes half a second to set itself up, which can pass meanwhile

        # Only for a file that is new to the cache. Otherwise its table is likely to be there.
        cached_by_files("decoded ahead", [source.path], start)
