import numpy as np
import pandas as pd
import pytest
from tuned_scenes import synthetic_labels, synthetic_run

from bevlens.metrics import Subset, evaluate, load
from bevlens.metrics.analysis.bootstrap.resampling import class_mean, difference, drawn_ap, resampling
from bevlens.metrics.analysis.bootstrap.units import even_units, scene_units
from bevlens.metrics.analysis.slices.objects import ObjectSlices
from bevlens.metrics.comparison import compare


def repeated(table, scenes, weights):
    """The data set that one draw stands for, written out."""
    copies = [(scene, copy) for scene, times in zip(scenes, weights, strict=True) for copy in range(times)]
    return pd.concat(
        table[table["scene"] == s].assign(frame=lambda t, c=copy: t["frame"] + f"-{c}") for s, copy in copies
    )


@pytest.mark.parametrize("digits", [1, 6])
def test_each_draw_is_the_exact_map_of_the_redrawn_data(digits):
    labels = synthetic_labels(0, objects=2)
    run = synthetic_run(labels, 1, digits=digits)
    task = load(labels, run).run().tasks["boxes"]
    drawn, subset = resampling(task.frames, scene_units(task.frames), draws=6), Subset(range_m=(0, 15.5))
    found = class_mean(drawn_ap(task.score({}, subset).matches, drawn))[0]
    for value, weights in zip(found, drawn.weights.T, strict=True):
        again = evaluate(*(repeated(table, task.frames.scenes, weights) for table in (labels, run)), subset=subset)
        assert value == pytest.approx(again["boxes"].result.matches.mean_ap, abs=1e-12)


def test_slices_open_at_the_figures_of_the_metrics_page():
    labels = synthetic_labels(0).assign(occluded=lambda table: table["y"] > 0)
    runs = [synthetic_run(labels, seed).drop(columns="occluded") for seed in (1, 2)]
    comparison = compare(load(labels, *runs), score=0.6, draws=20)["boxes"]
    differences, after = comparison.differences(comparison.candidates[0]), comparison.results[comparison.candidates[0]]
    for dimension, figure in (("range", "mAP"), ("occluded", "recall")):
        expected = ObjectSlices(after).table(dimension)[figure].dropna()
        assert differences.slices(dimension)["candidate"].to_dict() == pytest.approx(expected.to_dict())
    assert differences.overall.loc["f1", "candidate"] == pytest.approx(after.headline_metrics()["f1"])
    assert differences.slices("scene")["low"].isna().all()  # one scene cannot be redrawn


@pytest.mark.parametrize("scenes", [5, 24])
def test_intervals_cover_the_true_difference_95_times_in_100(scenes):
    """Scenes differ in how hard they are for each run. Each trial samples some of a large population."""
    labels, random = synthetic_labels(3, scenes=600, frames=2, objects=8), np.random.default_rng(4)
    errors = [np.repeat(random.uniform(0.2, most, 600), 16) for most in (1.0, 0.8)]
    study = load(labels, *(synthetic_run(labels, seed, error, 4) for seed, error in enumerate(errors)))
    matches = [run.tasks["boxes"].score().matches for run in study.runs.values()]
    truth, trials = matches[1].mean_ap - matches[0].mean_ap, 150
    covered = 0
    for attempt in range(trials):
        sample = Subset(scenes=tuple(f"s{number}" for number in random.choice(600, scenes, replace=False)))
        frames = study.frames[sample.keeps_frames(study.frames)]
        drawn = resampling(frames, scene_units(frames), 100, attempt)
        sampled = [each.task.match(each.settings, sample) for each in matches]
        found = difference(*(class_mean(drawn_ap(each, drawn))[0] for each in sampled), scenes)
        covered += found.low <= truth <= found.high
    assert 0.9 <= covered / trials <= 0.99


@pytest.mark.parametrize(
    ("held", "worth"), [([9] * 5, 5), ([9] * 4 + [0], 0), ([99] + [1] * 9, 0), ([2, 2, 1, 1, 1, 1], 16 / 3)]
)
def test_units_count_by_how_evenly_they_hold_the_labels(held, worth):
    assert even_units(np.array(held, float)) == pytest.approx(worth)


def test_draws_are_paired_and_seeded():
    labels = synthetic_labels(0)
    run = synthetic_run(labels, 1)
    study = load(labels, run, run.iloc[::-1], synthetic_run(labels, 2))

    def interval(candidate, seed):
        comparison = compare(study, seed=seed, draws=50)["boxes"]
        return comparison.differences(comparison.candidates[candidate]).overall.loc["mAP", ["low", "high"]].tolist()

    assert interval(0, 0) == pytest.approx([0, 0], abs=1e-12)
    assert interval(1, 0) == interval(1, 0) != interval(1, 1)


def test_tracks_are_redrawn_by_scene():
    labels = synthetic_labels(0).assign(track=lambda table: table["x"].astype(int), **{"class": "car"})
    study = load(labels, *(synthetic_run(labels, seed)[: len(labels)] for seed in (1, 2)))
    comparison = compare(study, draws=50)["tracks"]
    row = comparison.differences(comparison.candidates[0]).overall.loc["HOTA"]
    assert row["baseline"] == pytest.approx(evaluate(study)["tracks"].summary["HOTA"])
    assert row["low"] < row["difference"] < row["high"]
