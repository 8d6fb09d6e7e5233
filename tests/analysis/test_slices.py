import numpy as np
import pytest
from scenes import car, scored

from bevlens.demo_data import SETS
from bevlens.metrics import Subset, load
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.analysis.slices.grids import GridSlices
from bevlens.metrics.analysis.slices.objects import ObjectSlices, weakest_slices


def outcomes_of(labels, predictions, **options):
    return scored(labels, predictions, **options)["boxes"].result


def test_a_match_across_a_bin_edge_counts_in_the_bin_of_its_label():
    table = ObjectSlices(outcomes_of([car(x=29.9)], [car(x=30.1)])).table("range")
    assert table[["tp", "fp", "fn", "mAP"]].to_dict("index") == {"20 to 30 m": {"tp": 1, "fp": 0, "fn": 0, "mAP": 1}}


def test_each_sector_has_its_own_curve():
    labels = [car(), car(x=20), car(x=0, y=10)]
    predictions = [car(x=30, score=0.9), car(score=0.8), car(x=0, y=10, score=0.7), car(x=-10), car(x=0, y=-10)]
    table = ObjectSlices(outcomes_of(labels, predictions)).table("sector")
    assert list(table.index) == ["front", "left", "rear", "right"]
    assert table["mAP"].tolist() == pytest.approx([0.25, 1, np.nan, np.nan], nan_ok=True)
    assert table["precision"].tolist() == [0.5, 1, 0, 0]


def test_a_column_of_one_side_leaves_the_other_sides_figures_undefined():
    outcomes = outcomes_of([car(lidar_points=3), car(x=20, lidar_points=5)], [car(head="a"), car(x=40, head="b")])
    points, head = ObjectSlices(outcomes).table("lidar_points"), ObjectSlices(outcomes).table("head")
    assert points["recall"].to_dict() == {"1 to 4": 1, "5 to 19": 0}
    assert head["precision"].to_dict() == {"a": 1, "b": 0}
    assert points[["precision", "mAP"]].isna().all(axis=None) and head[["recall", "mAP"]].isna().all(axis=None)
    assert slice_dimensions(outcomes.task)["lidar_points"].codes.predictions is None


def test_missing_values_and_clashing_names_keep_every_object():
    labels = [car(x=10 * i, range=i / 7 if i else None, paint="red" if i % 2 else None) for i in range(20)]
    outcomes = outcomes_of(labels, [car()])
    assert ObjectSlices(outcomes).table("paint")["labels"].to_dict() == {"red": 10, "unknown": 10}
    assert ObjectSlices(outcomes).table("range (column)")["labels"].tolist() == [4, 4, 3, 4, 4, 1]


@pytest.mark.parametrize(("demo", "name"), [("driving", "boxes"), ("driving", "polylines"), ("camera", "images")])
def test_bins_add_up_to_the_total(demo, name):
    task = load(SETS / demo).run().tasks[name]
    outcomes = task.score({"score": 0.4})
    for dimension, along in slice_dimensions(task).items():
        table, is_one_sided = ObjectSlices(outcomes).table(dimension), any(side is None for side in along.codes)
        for column, counts in zip(("tp", "fp", "fn"), outcomes.counts, strict=True):
            assert table[column].sum() == counts.sum() or (is_one_sided and table[column].isna().all())


def test_weak_slices_need_enough_objects():
    def frames(light, count, found):
        labels = [car(frame=f"{light}{i}", light=light) for i in range(count)]
        return labels, [car(frame=box["frame"]) for box in labels[:found]]

    parts = frames("day", 200, 190), frames("night", 40, 20), frames("fog", 5, 0)
    labels, predictions = ([box for part in side for box in part] for side in zip(*parts, strict=True))
    weakest = weakest_slices(outcomes_of(labels, predictions))
    assert weakest[["dimension", "bin", "metric", "value", "count"]].values.tolist() == [
        ["light", "night", "recall", 0.5, 40]
    ]


@pytest.mark.parametrize(("demo", "name"), [("driving", "occupancy"), ("camera", "masks")])
def test_the_slices_of_a_grid_are_its_subsets(demo, name):
    task = load(SETS / demo).run().tasks[name]
    result = task.score()
    for dimension in GridSlices(result).titles:
        totals = GridSlices(result).table(dimension)[["tp", "fp", "fn"]].sum()
        assert totals.to_dict() == {key: result.headline_metrics()[key] for key in totals.index}
    for scene in filter(None, task.frames.scenes):
        alone = task.score({}, Subset(scenes=(scene,))).headline_metrics()
        assert GridSlices(result).table("scene").loc[scene, "mIoU"] == pytest.approx(alone["mIoU"])


def test_a_placeholder_in_the_predictions_is_no_bin():
    outcomes = outcomes_of([car(occluded=0), car(x=20, occluded=2)], [car(occluded=-1), car(x=40, occluded=-1)])
    assert ObjectSlices(outcomes).table("occluded")["recall"].to_dict() == {"0": 1, "2": 0}
