import subprocess
import sys

import pytest
from scenes import car, labelled, predicted
from streamlit.testing.v1 import AppTest

from bevlens.dashboard.launch import Overrides
from bevlens.dashboard.presenters.study import SharedStudy, family_of
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.state import Channel, State
from bevlens.dashboard.view import View
from bevlens.demo_data import SETS
from bevlens.metrics import load
from bevlens.metrics.tasks import GRIDS, OBJECTS, TASKS, TRACKS


def view_of(shared, **query):
    return View(State(query), shared, Overrides(), Channel())


def test_every_task_has_a_style_and_the_presenter_of_its_family():
    assert STYLES.keys() == TASKS.keys()
    bases = {OBJECTS: "ObjectPresenter", GRIDS: "CellPresenter", TRACKS: "TrackPresenter"}
    for name, task in TASKS.items():
        assert bases[task.family] in [base.__name__ for base in family_of(name).__mro__]


@pytest.mark.parametrize(
    ("demo", "pages"),
    [
        ("driving", "Scene Metrics Failures Tune Compare Tracks Data"),
        ("camera", "Scene Metrics Failures Tune Compare Data"),
        ("traffic", "Tracks Metrics Compare Data"),
    ],
)
def test_a_run_gets_the_pages_of_its_tasks(demo, pages):
    assert view_of(SharedStudy(load(SETS / demo))).pages == pages.split()


def test_a_slider_replaces_only_the_presenter_of_its_task():
    shared = SharedStudy(load(SETS / "camera"))
    before, after = view_of(shared), view_of(shared, **{"images.iou": "0.9"})
    assert after.presenter("masks") is before.presenter("masks")
    assert after.presenter("images").summary["tp"] < before.presenter("images").summary["tp"]


@pytest.mark.parametrize("name", ["classes", "summary"])
def test_a_run_may_have_any_name(tmp_path, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest leaves its script there
    labelled(car(x=10.0), car(x=20.0)).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car(x=10.0)).to_csv(tmp_path / f"{name}.csv", index=False)
    view = view_of(SharedStudy(load(tmp_path / "labels.csv", tmp_path / f"{name}.csv")))

    def script(view):
        import importlib

        from bevlens.dashboard.components import chart
        from bevlens.dashboard.pages.metrics import page

        importlib.reload(chart)  # a component is registered with the runtime in which it is defined
        page.show(view)

    app = AppTest.from_function(script, args=(view,), default_timeout=120).run()
    assert view.run.name == name and not app.exception
    assert 'data-metric="boxes.recall"><b>0.500</b>' in app.get("html")[0].proto.body


def test_presenters_and_the_report_need_no_streamlit():
    script = "import sys, bevlens.dashboard.report.document; sys.exit('streamlit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
