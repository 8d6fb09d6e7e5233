"""Plotly's JavaScript, from its Python package. Neither a page nor a report fetches it from anywhere else."""

from importlib.resources import files
from pathlib import Path


def path() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))
