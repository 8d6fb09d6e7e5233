"""Seeded synthetic inputs of any size. Each `*_files` function gives the paths of the labels and the predictions."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import INPUTS, Files


def generated(name: tuple[object, ...], write: Callable[[Path], object], labels: str, predictions: str) -> Files:
    """Two paths in a folder that is written on first use. `name` holds all that the content depends on."""
    folder = INPUTS / "-".join(map(str, name))
    marker = folder.with_name(f"{folder.name}.ready")
    if not marker.exists():
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
        folder.mkdir(parents=True)
        write(folder)
        marker.touch()
        os.sync()  # or the writing would go on during the first timing
    return folder / labels, folder / predictions


def project(**tasks: Files) -> Path:
    """A bevlens.toml that joins these tasks."""
    path = INPUTS / f"{'+'.join(predictions.parent.name for _, predictions in tasks.values())}.toml"
    lines = (f"labels.{task} = '{pair[0]}'\nruns.model.{task} = '{pair[1]}'\n" for task, pair in tasks.items())
    path.write_text("".join(lines))
    return path
