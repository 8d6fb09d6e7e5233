"""The shape of the code, as docs/architecture.md describes it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from bevlens.metrics.tasks import TASKS

ROOT = Path(__file__).resolve().parents[1]
# Each may import itself and those before it.
LAYERS = {
    "metrics": "runtime data readers geometry scoring protocols analysis tasks stmap.layout project.keys project.file "
    "project.inputs project.one_side project.rules stmap study fleet settings evaluation evaluator "
    "scorecard scoreboard comparison stored gate project",
    "dashboard": "launch state edits uploads workspace terms controls charts html "
    "presenters report view components render pages server cli",
}
MAY_NAME_TASKS = ("metrics.tasks", "metrics.readers", "metrics.protocols", "dashboard.presenters")
FAMILY_TYPES = {
    *("ObjectTask", "GridTask", "TrackTask", "MeasuredObjects", "MeasuredGrids", "MeasuredTracks"),
    *("ObjectResult", "GridResult", "TrackResult", "ObjectPresenter", "GridPresenter", "TrackPresenter"),
    *("LayerTask", "LayerResult", "LayerPresenter"),
}
MOST_MODULES = 15


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_text("utf-8")) for top in LAYERS for path in (ROOT / top).rglob("*.py")}


def imported(module):
    """Every name that a module imports, also inside functions and for type checking alone."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(module):
    names = (name.removeprefix("bevlens.") for name in imported(module) if name.startswith("bevlens."))
    return {name if name in TREES else name.rpartition(".")[0] for name in names} & TREES.keys()


def is_within(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def layer_of(module):
    top = module.partition(".")[0]
    layers = LAYERS[top].split()
    found = [rank for rank, layer in enumerate(layers) if is_within(module, f"{top}.{layer}")]
    assert found or module == top, f"{module} is in no layer"
    return list(LAYERS).index(top), found[0] if found else len(layers)


def task_switches(tree):
    """The lines that compare or index with a task's name, or test for a family's type."""

    def names_a_task(node):
        parts = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
        return any(isinstance(part, ast.Constant) and part.value in TASKS for part in parts)

    def names_a_family(node):
        return any(isinstance(part, ast.Name) and part.id in FAMILY_TYPES for part in ast.walk(node))

    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, _, others) if any(map(names_a_task, [left, *others])):
                yield node.lineno
            case ast.Subscript(_, key) | ast.MatchValue(key) | ast.Call(ast.Attribute(_, "get"), [key, *_]) if (
                names_a_task(key)
            ):
                yield node.lineno
            case ast.Call(ast.Name("isinstance"), [_, kind]) | ast.MatchClass(kind) if names_a_family(kind):
                yield node.lineno


def test_a_layer_imports_only_itself_and_those_below():
    edges = [(module, other) for module in TREES for other in own_imports(module)]
    assert len(edges) > 500
    assert [(module, other) for module, other in edges if layer_of(other) > layer_of(module)] == []


def test_there_is_no_import_circle():
    assert len(list(TopologicalSorter({module: own_imports(module) for module in TREES}).static_order())) == len(TREES)


def test_the_library_never_draws():
    library = (module for module in TREES if is_within(module, "metrics"))
    assert [each for each in library for name in imported(each) if is_within(name, "streamlit", "plotly")] == []


def test_only_the_registry_and_the_presenters_ask_which_task_they_have():
    others = (module for module in TREES if not is_within(module, *MAY_NAME_TASKS))
    assert [(module, line) for module in others for line in task_switches(TREES[module])] == []


@pytest.mark.parametrize(
    "code", ['name != "tracks"', 'name in ("boxes", "masks")', 'run.tasks["boxes"]', "isinstance(x, A | GridResult)"]
)
def test_a_task_switch_is_seen(code):
    assert list(task_switches(ast.parse(code))) == [1]


def test_no_folder_is_crowded():
    folders = (path.parent for top in LAYERS for path in (ROOT / top).rglob("__init__.py"))
    assert [folder.name for folder in folders if len(list(folder.glob("[!_]*.py"))) > MOST_MODULES] == []
