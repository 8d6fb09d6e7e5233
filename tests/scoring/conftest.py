import numpy as np
import pytest

from bevlens.metrics.study import load


@pytest.fixture
def write_grids(tmp_path):
    """Writes {frame: array, or dict of arrays} for each side, and a bevlens.toml. Returns their folder."""

    def write(labels, predictions, layout="", run=""):
        for side, frames in {"labels": labels, "predictions": predictions}.items():
            (tmp_path / side).mkdir(exist_ok=True)
            for name, arrays in frames.items():
                named = arrays if isinstance(arrays, dict) else {"arr_0": arrays}
                np.savez_compressed(tmp_path / side / f"{name}.npz", **named)
        sides = f'[labels]\noccupancy = "labels"\n[runs.model]\noccupancy = "predictions"\n{run}\n'
        (tmp_path / "bevlens.toml").write_text(f"{sides}[occupancy]\n{layout}\n")
        return tmp_path

    return write


@pytest.fixture
def grid_task(write_grids):
    return lambda *arguments, **named: load(write_grids(*arguments, **named)).run().tasks["occupancy"]
