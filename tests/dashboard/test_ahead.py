import threading

from bevlens.dashboard.launch import Overrides
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.server import ahead
from bevlens.dashboard.state import Channel, State
from bevlens.dashboard.view import View
from bevlens.demo_data import SETS
from bevlens.metrics import load
from bevlens.metrics.scoring.objects.pairs import Pairs


def test_metrics_has_nothing_left_to_measure_at_any_threshold(monkeypatch):
    monkeypatch.setattr(ahead, "MANY_PREDICTIONS", 1)
    view = View(State({}), SharedStudy(load(SETS / "driving")), Overrides(), Channel())
    ahead.measure_ahead(view)
    for thread in threading.enumerate():
        if thread.name == ahead.NAME:
            thread.join()
    monkeypatch.delattr(Pairs, "measured")
    view.state.set("boxes.iou", 0.3)
    assert "confusion" in view.afresh().objects["boxes"].panels()
