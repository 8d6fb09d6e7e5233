"""Failures and frames as tables for relabelling or retraining, with the data set's own ids and sensor files."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.failures.ranking import Selection
from bevlens.metrics.analysis.failures.review import VERDICTS, Review
from bevlens.metrics.analysis.object_table import object_rows
from bevlens.metrics.analysis.table_files import stacked
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.readers.sensors.rig import Sensors
from bevlens.metrics.scoring.objects.measured import MeasuredObjects


def listed_objects(selection: Selection, rows: Ints, ranks: Ints, review: Review, sensors: Sensors) -> pd.DataFrame:
    """These rows of the `ObjectIndex`, in this order, each with the rank of its entry."""
    failures = selection.failures
    task, objects, is_label = failures.task, failures.objects, rows >= failures.objects.first_label
    predictions, labels = rows[~is_label], rows[is_label] - objects.first_label
    sides = [object_rows(failures.diagnosis, "prediction", predictions, review)]
    sides.append(object_rows(failures.diagnosis, "label", labels, review))
    # The label that a row is about: itself, or the one that a prediction was meant for.
    label = np.concatenate([failures.diagnosis.prediction_partner[predictions], labels])
    table = stacked(sides).assign(**_label_ids(task.labels, label))
    table = table.take(np.argsort(np.argsort(is_label, kind="stable"))).reset_index(drop=True)
    seen = np.unique(selection.entry[selection.rows] * np.int64(len(task.frames)) + objects.frame[selection.rows])
    lengths = np.bincount(seen // max(len(task.frames), 1), minlength=len(objects))[selection.entry[rows]]
    first = pd.DataFrame({"rank": ranks, "entry_frames": lengths, "risk": failures.risk[rows].astype(float).round(4)})
    return _side_by_side(first, table, _sources(task.frames, objects.frame[rows], sensors))


def listed_frames(ranked: pd.DataFrame, frames: Frames, sensors: Sensors) -> pd.DataFrame:
    """`ranked` holds some rows of `worst_frames`."""
    chosen = ranked.index.to_numpy()
    names = {"scene": frames.scene[chosen]} if frames.has_scenes else {}
    first = pd.DataFrame({"rank": np.arange(1, len(chosen) + 1), **names, "frame": frames.ids[chosen]})
    conditions = pd.DataFrame({name: column[chosen] for name, column in frames.extra.items()})
    return _side_by_side(first, ranked.reset_index(drop=True), conditions, _sources(frames, chosen, sensors))


def marks_by_frame(task: MeasuredObjects, review: Review) -> pd.DataFrame:
    """For each of the task's frames: how many objects have each verdict, and the notes and reviewers."""
    counts = {verdict: Counter[int]() for verdict in VERDICTS}
    notes, reviewers = defaultdict[int, list[str]](list), defaultdict[int, set[str]](set)
    for (side, row), opinions in review.opinions.items():
        frame = int(task.tables.of(side).frame[row])
        for verdict in opinions.verdicts & counts.keys():
            counts[verdict][frame] += 1
        notes[frame] += filter(None, [opinions.mark.note])
        reviewers[frame] |= {each.reviewer for each in opinions.changes}
    every = range(len(task.frames))
    columns: dict[str, Any] = {
        f"marked_{verdict.replace(' ', '_')}": [each[frame] for frame in every] for verdict, each in counts.items()
    }
    columns["notes"] = ["; ".join(notes[frame]) or None for frame in every]
    columns["reviewers"] = ["; ".join(sorted(reviewers[frame])) or None for frame in every]
    return pd.DataFrame(columns)


def _label_ids(labels: Objects, label: Ints) -> dict[str, Any]:
    """Empty where `label` is -1."""
    known = label[label >= 0]
    ids = {name: column[labels.row[known] - 1] for name, column in labels.context.get("ids", {}).items()}
    if "captures" in labels.context:
        ids["instance_token"] = labels.extra["track"][known]
    places = np.flatnonzero(label >= 0)
    return {name: pd.Series(np.asarray(values).astype(str), places) for name, values in ids.items()}


def _sources(frames: Frames, chosen: Ints, sensors: Sensors) -> pd.DataFrame:
    """A row for each of the chosen frames, which may repeat."""
    distinct, position = np.unique(chosen, return_inverse=True)
    each = pd.DataFrame([sensors.sources(frames.names[frame]) for frame in distinct], range(len(distinct)))
    return each.take(position).reset_index(drop=True)


def _side_by_side(*tables: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for table in tables:
        columns |= {f"{name}_column" if name in columns else str(name): column for name, column in table.items()}
    return pd.DataFrame(columns)
