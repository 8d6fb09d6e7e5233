import numpy as np
import pandas as pd
import pytest
from scenes import car, labelled, predicted, scored

from bevlens.dashboard.presenters.sentences import label_error_reason
from bevlens.demo_data import SETS
from bevlens.metrics import load
from bevlens.metrics.analysis.failures.label_errors import likely_label_errors
from bevlens.metrics.analysis.failures.ranking import Filters, failures_of, worst_frames, worst_scenes
from bevlens.metrics.data.frames import Frames


def outcomes_of(labels, predictions, **options):
    return scored(labels, predictions, **options)["boxes"].result


def listed(outcomes, order="risk", **filters):
    selection = failures_of(outcomes).where(Filters(**filters))
    return selection.entries(selection.ranked(order))


def test_risk_follows_its_formula():
    labels = [car(x=30), car(x=0, y=10), car(x=0, y=-30, cls="pedestrian"), car(x=-10)]
    entries = listed(outcomes_of(labels, [car(x=10, score=0.8)]))
    assert [entry.risk for entry in entries] == pytest.approx([3 / 4, 3 / 4, 3 / 2 * 0.4, 1 / 2, 1 / 2])


def test_a_narrow_miss_nearby_ranks_under_a_whole_miss_further_off():
    labels = [car(x=5), car(x=0, y=9), car(x=0, y=-9)]
    entries = listed(outcomes_of(labels, [car(x=6.4), car(x=0, y=-9, cls="bus")]))
    short_by = 1 - (2.6 / 5.4) / 0.5
    assert [entry.cause for entry in entries] == ["missed", "class", "position"]
    assert [entry.risk for entry in entries] == pytest.approx([1 / 1.9, 0.5 / 1.9, 2 * (0.1 + 0.8 * short_by)])


def test_a_miss_without_a_score_passes_an_upper_limit_but_not_a_lower_one():
    outcomes = outcomes_of([car()], [car(x=30, score=0.3), car(x=50, score=0.9)])
    assert [entry.range_m for entry in listed(outcomes, score=(-np.inf, 0.5))] == [10, 30]
    assert [entry.range_m for entry in listed(outcomes, score=(0.2, np.inf))] == [50, 30]


def test_confidence_and_narrowness_order_the_same_failures():
    labels = [car(y=y) for y in (0, 10, 20, 30)]
    predictions = [car(x=12, score=0.9), car(x=11.5, y=10, score=0.6), car(y=20, score=0.4), car(y=50, score=0.7)]
    outcomes = outcomes_of(labels, predictions, score=0.5)

    def scores(order):
        return [entry.score for entry in listed(outcomes, order)]

    assert scores("confidence") == pytest.approx([0.9, 0.7, 0.6, 0.4, np.nan], nan_ok=True)
    assert scores("narrowness")[:3] == [0.6, 0.4, 0.9]  # short by 9%, 20% and 33%


def test_a_track_that_fails_in_a_row_is_one_entry():
    labels = [car(scene=scene, frame=i, track=7, x=30 - i) for scene in "ab" for i in range(5)]
    outcomes = outcomes_of(labels, [car(scene="a", frame=2, x=28)])
    assert [(entry.range_m, entry.frames) for entry in listed(outcomes)] == [(26, 2), (26, 5), (29, 2)]
    hidden = frozenset([failures_of(outcomes).objects.row("label", 5)])
    assert [entry.frames for entry in listed(outcomes, hidden=hidden)] == [2, 2]


def test_objects_without_a_track_id_are_not_joined():
    assert len(listed(outcomes_of([car(frame=i, track=-1) for i in range(3)], []))) == 3


def test_filters_combine():
    labels = [car(paint="red"), car(x=30, paint="blue"), car(y=40, cls="bus", paint="red")]
    outcomes = outcomes_of(labels, [car(y=-20, score=0.3), car(y=-30, score=0.8)])
    for filters, count in (
        ({"causes": ("missed",)}, 3),
        ({"side": "prediction"}, 2),
        ({"classes": ("bus",)}, 1),
        ({"range_m": (10, 30)}, 2),
        ({"score": (0.5, 1)}, 1),
        ({"bins": (("paint", ("red",)),)}, 2),
        ({"bins": (("paint", ("red",)),), "classes": ("car",)}, 1),
    ):
        assert len(listed(outcomes, **filters)) == count, filters


def test_each_confusion_cell_holds_as_many_objects_as_it_says():
    outcomes = load(SETS / "driving").run().tasks["boxes"].score({"score": 0.3})
    for cell, count in outcomes.confusion().stack().items():
        assert len(failures_of(outcomes).where(Filters(cell=cell)).rows) == count, cell


def test_frames_and_the_heat_map_count_every_failure():
    outcomes = outcomes_of([car(x=15, y=-5), car(frame="f2")], [car(x=-15, y=5), car(frame="f2")])
    selection = failures_of(outcomes).where(Filters())
    assert selection.by_frame()[["fp", "fn"]].values.tolist() == [[1, 1], [0, 0]]
    assert [np.argwhere(counts).tolist() for counts in selection.heat_map(20, 4)] == [[[0, 2]], [[3, 1]]]


@pytest.mark.parametrize("tracked", [True, False])
def test_confident_ghosts_that_persist_or_recur_in_another_run_are_suspects(tracked):
    def box(frame, y, score):
        return car(scene="s", frame=frame, y=y, score=score) | ({"track": y + 100} if tracked else {})

    labels = labelled(*(car(scene="s", frame=i) for i in range(4)))
    hits = [box(i, 0, 0.7) for i in range(4)]
    lasting, brief, timid = ([box(i, y, s) for i in range(n)] for y, s, n in ((10, 0.9, 3), (20, 0.9, 2), (30, 0.2, 4)))
    runs = load(labels, predicted(*hits, *lasting, *brief, *timid), predicted(*hits, brief[1], *timid)).runs
    mine, other = (run.tasks["boxes"].score() for run in runs.values())
    suspects = likely_label_errors(mine, {"other": other})
    assert {mine.task.predictions.row[index]: label_error_reason(suspects, index) for index in suspects.prediction} == {
        **dict.fromkeys((5, 6, 7), "Confident, has no label, and persists for 3 frames."),
        9: "Confident, has no label, and is also predicted by other.",
    }
    assert not len(likely_label_errors(runs["predictions 2"].tasks["boxes"].score({"score": 0.95}), {}).prediction)


def test_scenes_are_ranked_by_their_mean_frame():
    by_frame = pd.DataFrame({"fn": [1, 1, 1, 0, 1], "risk": [2.0, 3.0, 2.0, 0.0, 4.0]})
    assert worst_frames(by_frame).index.tolist() == [4, 1, 0, 2]
    assert worst_scenes(by_frame, Frames.of("12345", "aaabc"))["risk"].to_dict() == {2: 4, 0: 7 / 3}


@pytest.mark.parametrize("track", [{"track": 8}, {}])
def test_a_ghost_persists_through_a_frame_without_labels(track):
    hits = [car(scene="s", frame=i) for i in (0, 2, 3)]
    ghosts = [car(scene="s", frame=i, y=20, **track) for i in (0, 1, 2)]
    assert likely_label_errors(outcomes_of(hits, [*hits, *ghosts]), {}).frames.tolist() == [3, 3, 3]


def test_a_track_that_is_absent_from_a_frame_without_labels_is_two_entries():
    outcomes = outcomes_of([car(frame=i, track=7) for i in (0, 2, 3)], [car(frame=1, y=20)])
    assert sorted(entry.frames for entry in listed(outcomes, side="label")) == [1, 2]


def test_classes_that_number_their_tracks_alike_stay_apart():
    labels = [car(frame=i, cls=cls, y=y, track=1) for i in range(3) for cls, y in (("car", 0), ("bus", 9))]
    assert [(entry.class_name, entry.frames) for entry in listed(outcomes_of(labels, []))] == [("car", 3), ("bus", 3)]


def test_a_track_that_changes_its_class_is_still_one_entry():
    ghosts = [car(frame=i, cls=cls, y=20, track=1) for i, cls in enumerate(["bus", "truck", "bus"])]
    outcomes = outcomes_of([car(frame=i) for i in range(3)], ghosts)
    assert [entry.frames for entry in listed(outcomes, side="prediction")] == [3]
