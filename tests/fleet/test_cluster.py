"""A cluster of two worker processes on loopback gives one machine's results, to the last bit."""

import json
import os
import pickle
import signal
import socket

import numpy as np
import pandas as pd
import pytest
from fleets import drive, saved, sharded
from PIL import Image
from typer.testing import CliRunner

from bevlens.dashboard.cli.main import app
from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.fleet import cluster, parquet

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")


@pytest.fixture(scope="module")
def client():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    local = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet
    )
    with local, distributed.Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parquet, "ROWS_AT_ONCE", 200)


@pytest.fixture
def files(tmp_path):
    labels, predictions = drive()
    return saved(labels, tmp_path / "labels.parquet"), sharded(predictions, tmp_path / "model")


def same_as_one_machine(client, *inputs, **options):
    evaluation = evaluate(*inputs, client=client, **options)
    document = evaluation.to_dict()
    for task in evaluation:
        del document[task]["worst_scenes"]
    assert document == evaluate(*inputs, **options).to_dict()
    return evaluation


def same_error(client, *inputs, **options):
    with pytest.raises(InputError) as alone:
        evaluate(*inputs, **options)
    with pytest.raises(InputError) as spread:
        evaluate(*inputs, client=client, **options)
    assert str(spread.value) == str(alone.value)
    return str(spread.value)


def test_shuffled_shards_score_as_on_one_machine_and_name_the_worst_scene(client, files):
    evaluation = same_as_one_machine(client, *files, score=0.3)
    boxes = pickle.loads(pickle.dumps(evaluation))["boxes"]
    assert 0.1 < boxes.summary["mAP"] < 0.9
    assert list(boxes.classes.index) == ["bus", "car", "pedestrian", "truck", "tram"]
    alone = evaluate(*files, score=0.3, subset=Subset(scenes="s4"))["boxes"].summary
    assert boxes.worst_scenes.index[0] == "s4"
    assert boxes.worst_scenes.iloc[0].to_dict() == {key: alone[key] for key in ("f1", "tp", "fp", "fn")}
    with pytest.raises(InputError, match="stay on the cluster"):
        evaluation.object_tables()


def test_the_command_follows_all_of_bevlens_toml(client, tmp_path, monkeypatch):
    labels, predictions = drive(1)
    predictions = predictions.assign(yaw=np.degrees(predictions["yaw"])).rename(columns={"x": "forward"})
    saved(labels, tmp_path / "labels.parquet", rows=10_000)
    predictions.to_parquet(tmp_path / "model", partition_cols=["scene"], index=False)
    frames = pd.DataFrame([(f"s{s}", f) for s in range(7) for f in range(5)], columns=["scene", "frame"])
    frames.assign(weather=["rain", *["sun"] * 4] * 7, ego_x=frames.index, ego_y=0, ego_yaw=0.1).to_csv(
        tmp_path / "frames.csv", index=False
    )
    area = {"type": "Polygon", "coordinates": [[[0, 0], [20, 0], [20, 20], [0, 20], [0, 0]]]}
    places = [{"scene": "s3", "space": "world"}, {"scene": "s5", "frame": 1}]
    zones = [{"type": "Feature", "geometry": area, "properties": place} for place in places]
    (tmp_path / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": zones}))
    (tmp_path / "bevlens.toml").write_text("""
        [labels]
        path = "labels.parquet"
        frames = "frames.csv"
        [runs.model]
        path = "model"
        columns = { x = "forward" }
        conventions.boxes = { yaw_unit = "degrees", classes = { tram = "bus" } }
        [rules.boxes]
        range_m = { bus = 5, "*" = 30 }
        zones = "zones.geojson"
        ignore = [{ occlusion = { above = 0.5 } }, { note = "blurred" }, { weather = "rain", class = "truck" }]
        [thresholds.boxes]
        nms = 0.6
        nms_across_classes = true
        classes = { bus = { iou = 0.1 }, car = { score = 0.4 } }
        [gate.boxes.metrics]
        mAP_50_95 = { min = 0.99 }
        recall = { min = 0.1 }
    """)
    monkeypatch.chdir(tmp_path)
    arguments = ["eval", ".", "--measure", "iou3d", "--angle", "20", "--sector", "-150:150", "--json"]
    alone = CliRunner().invoke(app, [*arguments, "alone.json"])
    spread = CliRunner().invoke(app, [*arguments, "spread.json", "--scheduler", client.scheduler.address])
    assert (alone.exit_code, spread.exit_code) == (1, 1), spread.output
    assert "--scene=s4" in spread.output
    document = json.loads((tmp_path / "spread.json").read_text())
    assert next(iter(document["boxes"].pop("worst_scenes"))) == "s4"
    assert document == json.loads((tmp_path / "alone.json").read_text())
    assert [check["passed"] for check in document["gate"]["checks"]] == [False, True]
    assert len(document["boxes"]["rows"]["labels"]["left_out"]) >= 6


def test_padded_ranks_a_subset_and_a_wrong_convention(client, tmp_path):
    labels, predictions = drive(2)
    predictions[["length", "width"]] = predictions[["width", "length"]]
    (tmp_path / "model").mkdir()
    for rank in range(2):
        own = (predictions["frame"] % 2 == rank) | (predictions["scene"] == "s0")
        saved(predictions[own], tmp_path / "model" / f"rank{rank}.parquet")
    inputs = saved(labels, tmp_path / "labels.parquet"), tmp_path / "model"
    evaluation = same_as_one_machine(client, *inputs, distance=2, subset=Subset(frames=["s0/1", "s5/4", "2"]))
    assert evaluation["boxes"].rows.predictions.left_out["its frame is in an earlier shard"] > 0
    assert "Length and width look swapped" in evaluation.warnings[0]


def test_polylines_and_a_model_that_found_nothing(client, tmp_path):
    def lines(table):
        wkt = [f"MULTILINESTRING (({x} {y}, {x + 9} {y}), ({y} {x}, {y} {x + 5}))" for x, y in table[["x", "y"]].values]
        wkt[0] = wkt[-1] = "POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (1 1, 2 1, 2 2, 1 1))"
        return table.filter(["scene", "frame", "class", "score"]).assign(geometry=wkt)

    labels, predictions = map(lines, drive(3))
    path = saved(labels, tmp_path / "labels.parquet")
    evaluation = same_as_one_machine(client, path, saved(predictions[::3], tmp_path / "model.parquet"))
    assert evaluation["polylines"].summary["tp"] > 100
    assert same_as_one_machine(client, path, saved(predictions[:0], tmp_path / "none.parquet"))["polylines"].summary[
        "fn"
    ]


@pytest.mark.parametrize(("column", "value"), [("width", -1.0), ("height", np.nan), ("class", None)])
def test_bad_input_names_its_file_row_and_field(client, files, column, value):
    shard = files[1] / "part-1.parquet"
    table = pd.read_parquet(shard)
    table.loc[150, column] = value
    saved(table, shard)
    message = same_error(client, *files)
    assert message.startswith(str(shard)) and f"row 151, field {column}" in message


def test_a_bad_flag_is_found_in_its_shard_too(client, files, tmp_path):
    folder = sharded(drive()[0].assign(ignore="no"), tmp_path / "labels")
    table = pd.read_parquet(shard := folder / "part-2.parquet")
    table.loc[60, "ignore"] = "maybe"
    saved(table, shard)
    message = same_error(client, folder, files[1])
    assert message.startswith(str(shard)) and "row 61, field ignore" in message


def test_a_damaged_shard_and_a_wrong_setting_are_named(client, files):
    assert "no class 'lorry'" in same_error(client, *files, thresholds={"boxes": {"classes": {"lorry": {"iou": 0.1}}}})
    shard = files[1] / "part-2.parquet"
    content = shard.read_bytes()
    shard.write_bytes(content[:4] + bytes(200) + content[204:])
    assert same_error(client, *files).startswith(f"{shard}: cannot be read")


def test_what_cannot_be_split_is_refused_by_name(client, files, tmp_path):
    labels, predictions = drive()
    predictions.to_csv(tmp_path / "model.csv")
    for inputs, options, named in [
        (files, {"protocol": "nuscenes"}, "the protocol nuscenes"),
        ((files[0], tmp_path / "model.csv"), {}, "model.csv: this format"),
        ((labels, predictions), {}, "a DataFrame"),
        ((load(*files),), {}, "a loaded study"),
    ]:
        with pytest.raises(InputError, match=f"{named}.* cannot be split"):
            evaluate(*inputs, client=client, **options)
    tracked = [saved(table.assign(track=table.index), tmp_path / f"{n}.pq") for n, table in enumerate(drive())]
    evaluation = evaluate(*tracked, client=client)
    assert list(evaluation) == ["boxes"] and "Tracks are not scored" in "".join(evaluation.warnings)


def test_occ3d_is_counted_on_the_workers(client, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    (tmp_path / "model").mkdir()
    for number in range(3):
        labels = np.full((200, 200, 16), 17, np.uint8)
        labels[80:120, 80:120, :4] = rng.integers(0, 18, (40, 40, 4))
        mask = rng.random(labels.shape) < 0.7
        (folder := tmp_path / "gts" / f"scene-{number % 2}" / f"token{number}").mkdir(parents=True)
        np.savez(folder / "labels.npz", semantics=labels, mask_camera=mask, mask_lidar=mask)
        np.savez(tmp_path / "model" / f"token{number}.npz", np.roll(labels, number % 2, axis=0))
    inputs, options = (tmp_path / "gts", tmp_path / "model"), {"height": [0, 2], "subset": Subset(range_m=(0, 7))}
    part = same_as_one_machine(client, *inputs, **options)["occupancy"]
    assert 0.2 < part.official.summary["mIoU"] < 0.9 and list(part.worst_scenes.index) == ["scene-1"]
    monkeypatch.setattr("bevlens.metrics.scoring.grids.counts._Counter", None)  # here, but not on the workers
    assert evaluate(*inputs, client=client, **options)["occupancy"].summary["mIoU"] == part.summary["mIoU"]
    np.savez(tmp_path / "model" / "token2.npz", labels[:100])
    monkeypatch.undo()
    assert "token2.npz: its grid is 100 × 200 × 16" in same_error(client, *inputs)


def test_label_maps_and_layers(client, tmp_path):
    rng = np.random.default_rng(0)
    for side in ("labels", "model"):
        for task in ("masks", "layers"):
            (tmp_path / side / task).mkdir(parents=True)
        for frame in range(4):
            Image.fromarray(rng.integers(0, 3, (20, 30), np.uint8)).save(tmp_path / side / "masks" / f"{frame}.png")
            layers = rng.random((2, 20, 20), np.float32)
            np.save(tmp_path / side / "layers" / f"{frame}.npy", layers > 0.5 if side == "labels" else layers)
    tables = {"labels": "labels", "runs.model": "model"}
    text = "".join(f'[{name}]\nmasks = "{side}/masks"\nlayers = "{side}/layers"\n' for name, side in tables.items())
    (tmp_path / "bevlens.toml").write_text(text)
    evaluation = same_as_one_machine(
        client, tmp_path, score=0.333, protocol="bevfusion", subset=Subset(frames=[1, 2, 3])
    )
    assert evaluation["masks"].summary["mean_BF"] > 0 and evaluation["layers"].official.summary["mIoU"] > 0


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_is_not_there_is_a_message(monkeypatch, listens):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        if listens:
            unused.listen()
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler at {address}"), cluster.connected(address):
            pass


def test_a_worker_that_is_killed_in_mid_run_changes_nothing(client, files):
    """It comes last, since it leaves the cluster with a cold worker."""
    pids, killed = client.run(os.getpid), []

    class Killer(distributed.SchedulerPlugin):
        def transition(self, key, start, finish, *arguments, worker=None, **named):
            if str(key).startswith("scored") and finish == "memory" and not killed:
                killed.append(worker)
                os.kill(pids[worker], signal.SIGKILL)

    client.cluster.scheduler.add_plugin(Killer())
    same_as_one_machine(client, *files)
    assert killed[0] not in client.nthreads()
