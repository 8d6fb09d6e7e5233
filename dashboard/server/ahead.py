"""Measuring what the Metrics page needs while a viewer is still on another page."""

from contextlib import suppress
from threading import Thread
from weakref import WeakSet

from bevlens.dashboard.view import View
from bevlens.metrics import InputError, ObjectResult
from bevlens.metrics.scoring.objects.measured import MeasuredObjects

MANY_PREDICTIONS = 50_000  # fewer are measured before a viewer would notice
NAME = "bevlens ahead"
_started: WeakSet[MeasuredObjects] = WeakSet()


def measure_ahead(view: View) -> None:
    """Once for each task. The measures hold at any thresholds, and a page that needs one sooner waits for it."""
    if "Metrics" not in view.pages:
        return
    with suppress(InputError):  # the page shows it
        for result in (presenter.result for presenter in view.objects.values()):
            if len(result.task.predictions) >= MANY_PREDICTIONS and result.task not in _started:
                _started.add(result.task)
                Thread(target=_measure, args=(result,), name=NAME, daemon=True).start()


def _measure(result: ObjectResult) -> None:
    with suppress(Exception):  # the page will meet it too, and can show it
        result.confused_pairs()
        result.summary()
        result.keep_errors()
