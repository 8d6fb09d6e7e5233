import ast
from pathlib import Path

import pytest

METRICS = Path(__file__).resolve().parents[1] / "metrics"
LAYERS = ("data", "readers", "geometry", "scoring", "protocols", "analysis", "stmap")  # then the top-level modules


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_itself_and_those_below(layer):
    allowed = tuple(f"bevlens.metrics.{name}." for name in LAYERS[: LAYERS.index(layer) + 1])
    found = [(path.name, name) for path in (METRICS / layer).rglob("*.py") for name in imports(path)]
    assert found
    assert [(file, name) for file, name in found if name.startswith("bevlens") and not name.startswith(allowed)] == []


def test_the_library_knows_nothing_of_the_dashboard():
    banned = ("streamlit", "plotly", "bevlens.dashboard")
    assert [
        (path.name, name) for path in METRICS.rglob("*.py") for name in imports(path) if name.startswith(banned)
    ] == []
