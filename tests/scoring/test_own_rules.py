import json
import tomllib

import pandas as pd
import pytest
import shapely
from scenes import car, counts, labelled, predicted

from bevlens.metrics import InputError, evaluate, load, object_table
from bevlens.metrics.project.export import save_toml


@pytest.fixture
def ruled(tmp_path):
    def score(labels, predictions, rules="", more="", **options):
        labelled(*labels).to_csv(tmp_path / "l.csv", index=False)
        predicted(*predictions).to_csv(tmp_path / "p.csv", index=False)
        sides = f'[labels]\npath = "l.csv"\n{more}\n[runs.a]\npath = "p.csv"\n'
        (tmp_path / "bevlens.toml").write_text(f"{sides}[rules.boxes]\n{rules}\n")
        return evaluate(tmp_path, **options)

    return score


def reasons(part, side):
    return object_table(part.result).query("side == @side")["ignored_because"].dropna().tolist()


def test_a_pair_counts_if_its_label_does(ruled):
    labels = [car(x=39.9), car(x=40.1, frame=1), car(x=60, frame=2), car(x=20, frame=2)]
    predictions = [car(x=40.2), car(x=39.8, frame=1), car(x=70, frame=2), car(x=30, frame=2)]
    part = ruled(labels, predictions, "range_m = 40")["boxes"]
    assert counts(part) == (1, 1, 1)
    assert reasons(part, "label") == ["beyond the rules' range limit of 40 m"] * 2


def test_each_class_has_its_range(ruled):
    labels = [car(x=50), car(x=90), car(cls="Pedestrian", x=45), car(cls="pedestrian", x=40)]
    table = ruled(labels, [], 'range_m = { pedestrian = 40, "*" = 80 }')["boxes"].classes
    assert table["labels"].tolist() == [1, 1]


def test_a_region_is_a_rectangle(ruled):
    objects = [car(x=100), car(x=-40), car(y=50)]
    assert counts(ruled(objects, [], "region = { x = [-30, 120], y = [-40, 40] }")["boxes"]) == (0, 0, 1)
    assert counts(ruled([car(x=20)], objects, "region = { x = [-30, 120], y = [-40, 40] }")["boxes"]) == (0, 1, 1)


@pytest.mark.parametrize(
    ("entries", "left"),
    [
        ("{ lidar_points = { below = 5 } }", 3),
        ("{ num_lidar_pts = { below = 5 } }, { occlusion = { above = 0.8 } }", 2),
        ('{ class = ["BUS"] }', 3),
        ('{ class = "b*", lidar_points = 50 }', 3),
        ('{ class = "car", lidar_points = 50 }', 4),
        ("{ parked = true }", 3),
        ("{ x = { above = 15, below = 35 } }", 2),
        ("{ range_m = { above = 35 } }", 3),
    ],
)
def test_labels_are_ignored_by_any_column(ruled, entries, left):
    labels = [
        car(num_lidar_pts=4, occlusion=0.1, parked="no"),
        car(x=20, num_lidar_pts=5, occlusion=0.9, parked="no"),
        car(x=30, num_lidar_pts=50, occlusion=0.8, parked="no", cls="bus"),
        car(x=40, num_lidar_pts=None, occlusion=None, parked="Yes"),
    ]
    assert counts(ruled(labels, labels, f"ignore = [{entries}]")["boxes"]) == (left, 0, 0)


@pytest.mark.parametrize(("column", "false"), [("ignore", 1), ("IsCrowd", 0)])
@pytest.mark.parametrize("truth", [(True, False), (1, 0), ("yes", "")])
def test_a_flagged_label_needs_no_rule(column, false, truth):
    labels = labelled(car(**{column: truth[0]}), car(x=30, **{column: truth[0]}), car(x=50, **{column: truth[1]}))
    assert counts(evaluate(labels, predicted(car(), car()))["boxes"]) == (0, false, 1)


def test_an_unclear_flag_is_refused():
    with pytest.raises(InputError, match="row 2, field ignore: found 'maybe'"):
        evaluate(labelled(car(ignore="no"), car(ignore="maybe")), predicted(car()))["boxes"].summary  # noqa: B018


def zone(box, **properties):
    return {"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(shapely.box(*box))}


def test_zones_hold_in_one_frame_or_in_all(ruled, tmp_path):
    features = [
        zone((5, -5, 15, 5), Name="depot", space=None),
        zone((25, -5, 35, 5), frame=1),
        zone((145, -5, 155, 5), SPACE="World", frame=None),
    ]
    (tmp_path / "z.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    poses = {"frame": [0, 1], "ego_x": [0, 100], "ego_y": 0, "ego_yaw": 0}
    pd.DataFrame(poses).to_csv(tmp_path / "frames.csv", index=False)
    labels = [car(x=x, frame=frame) for frame in (0, 1) for x in (10, 30, 50)]
    part = ruled(labels, [car(x=14.9, y=4)], 'zones = "z.geojson"', 'frames = "frames.csv"')["boxes"]
    assert counts(part) == (0, 0, 2)
    assert reasons(part, "label") == ["in the ignore zone depot"] * 2 + ["in the ignore zone"] * 2


def test_official_metrics_do_not_follow_the_rules_but_tracks_do(shared, ruled):
    paths = shared / "nuscenes_mini", shared / "nuscenes_mini" / "results_fastbev.json"
    plain, near = evaluate(*paths)["boxes"], evaluate(*paths, rules={"boxes": {"range_m": 20}})["boxes"]
    assert near.official.summary == plain.official.summary
    assert near.rows.labels.scored < plain.rows.labels.scored
    tracked = ruled([car(track=1), car(x=60, track=2)], [car(track=1)], "range_m = 40")
    assert tracked["tracks"].summary["MOTA"] == 1


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("range = 40", "unknown field `range`"),
        ("range_m = { cars = 40 }", "no class 'cars'. Did you mean 'car'"),
        ('ignore = [{ class = "cars" }]', "Did you mean 'car'"),
        ("ignore = [{ points = 1 }]", "no column 'points'"),
        ("ignore = [{ class = { below = 1 } }]", "holds text, such as"),
        ("ignore = [{ x = { under = 1 } }]", "unknown field `under`"),
        ("region = { x = [10, 0] }", "low to high"),
        ('zones = "absent.geojson"', "absent.geojson: cannot be read"),
    ],
)
def test_a_rule_that_cannot_act_is_refused(ruled, rules, message):
    with pytest.raises(InputError, match=message):
        ruled([car()], [car()], rules)


def test_a_class_map_takes_wildcards(ruled):
    labels = [car(cls="vehicle.car"), car(cls="vehicle.van", x=20), car(cls="vehicle.bus.rigid", x=30)]
    names = 'conventions.boxes.classes = { "vehicle.*" = "car", "vehicle.bus.*" = "bus" }'
    assert ruled(labels, [], more=names)["boxes"].classes["labels"].to_dict() == {"bus": 1, "car": 2}


def test_the_export_keeps_the_rules(ruled, tmp_path):
    (tmp_path / "z.geojson").write_text(json.dumps(zone((5, -5, 15, 5))))
    before = ruled([car(), car(x=30), car(x=60)], [], 'range_m = 40\nzones = "z.geojson"')
    (tmp_path / "elsewhere").mkdir()
    saved = save_toml(tmp_path / "elsewhere" / "copy.toml", load(tmp_path), {})
    assert counts(evaluate(saved)["boxes"]) == counts(before["boxes"]) == (0, 0, 1)
    assert tomllib.loads(saved.read_text())["rules"]["boxes"]["range_m"] == 40


@pytest.mark.parametrize(("frame", "number"), [("007", 7), ("1533151603547590123", 1533151603547590123)])
def test_a_number_names_a_padded_or_long_frame_id(frame, number):
    labels = labelled(car(frame=frame), car(frame="1533151603547590124"))
    evaluation = evaluate(labels, predicted(), rules={"boxes": {"ignore": [{"frame": number}]}})
    assert evaluation["boxes"].summary["fn"] == 1
