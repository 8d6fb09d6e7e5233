"""Writes the traffic set: stop-and-go trajectories in the NGSIM layout, and a spatial-temporal map of lane 1."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from bevlens.demo_data.generator.noise import Floats, drift, random_for
from bevlens.metrics.data.tracks import FOOT_M

FRAME_COUNT = 600
FRAME_INTERVAL_S = 0.1
SECTION_M = 80.0
METRES_PER_ROW = 0.25
LANE_WIDTH_M = 3.66

_START_EPOCH_MS = 1_700_000_000_000
_WARM_UP_FRAMES = 400
_VEHICLES_PER_LANE = 60
_HARDEST_BRAKING_MPS2 = 2.7
_NOISE_FRAMES = 25  # over which a tracker's error is smooth

TRACKER_ERRORS = {"baseline": 1.0, "candidate": 0.55}  # how strongly each makes its mistakes

PROJECT = f"""\
format = 1
title = "Synthetic traffic demo"

[labels]
tracks = "labels.csv"
stmap = "stmap.png"

[runs.baseline]
tracks = "baseline.csv"

[runs.candidate]
tracks = "candidate.csv"

[stmap]
lane = 1
metres_per_row = {METRES_PER_ROW}
first_frame = 1
"""


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    truth = pd.concat([_follow_the_leader(lane) for lane in (1, 2)]).sort_values("frame", kind="stable")
    truth["vehicle"] = pd.factorize(truth["vehicle"])[0] + 1
    truth = truth.sort_values(["vehicle", "frame"], ignore_index=True)
    for name, tracks in {"labels": truth, **{run: _tracked(truth, run) for run in TRACKER_ERRORS}}.items():
        _as_ngsim(tracks).to_csv(folder / f"{name}.csv", index=False, float_format="%g", lineterminator="\n")
    _draw_stmap(truth[truth["lane"] == 1]).save(folder / "stmap.png", optimize=True)
    (folder / "bevlens.toml").write_text(PROJECT)


def _follow_the_leader(lane: int) -> pd.DataFrame:
    """One lane by the intelligent driver model. A bottleneck that comes and goes sends waves upstream."""
    rng, count = random_for("freeway", lane), _VEHICLES_PER_LANE
    length_m = np.where(rng.random(count) < 0.05 * lane, rng.uniform(9, 12, count), rng.uniform(4, 5.2, count))
    headway_s = rng.uniform(1.1, 1.6, count)
    front_m, speed_mps = SECTION_M - np.cumsum(np.roll(length_m, 1) + 20), np.full(count, 10.0)
    history = []
    for frame in range(1 - _WARM_UP_FRAMES, FRAME_COUNT + 1):
        gap_m = np.append(np.inf, (front_m - length_m)[:-1] - front_m[1:])
        closing_mps = np.diff(speed_mps, prepend=0)
        wanted_gap_m = 4 + np.maximum(speed_mps * (headway_s + closing_mps / 4.5), 0)
        acceleration = 2.2 * (1 - (speed_mps / 17) ** 4 - (wanted_gap_m / gap_m) ** 2)
        if (frame + 110 * lane) % 290 < 75:
            acceleration = np.where(np.abs(front_m - SECTION_M - 5) < 17, -_HARDEST_BRAKING_MPS2, acceleration)
        acceleration = np.maximum(acceleration, -np.minimum(speed_mps / FRAME_INTERVAL_S, _HARDEST_BRAKING_MPS2))
        speed_mps = speed_mps + acceleration * FRAME_INTERVAL_S
        front_m = front_m + speed_mps * FRAME_INTERVAL_S
        history.append((front_m, speed_mps, acceleration))
    fronts_m, speeds_mps, accelerations = np.array(history[_WARM_UP_FRAMES:]).transpose(1, 0, 2)
    step, vehicle = np.nonzero((fronts_m >= 0) & (fronts_m < SECTION_M))
    sway_m = 0.2 * drift(rng, FRAME_COUNT, count, 0.998)
    return pd.DataFrame(
        {
            "vehicle": lane * count + vehicle,
            "frame": step + 1,
            "lane": lane,
            "across_m": (lane - 0.5) * LANE_WIDTH_M + sway_m[step, vehicle],
            "front_m": fronts_m[step, vehicle],
            "length_m": length_m[vehicle],
            "speed_mps": speeds_mps[step, vehicle],
            "acceleration_mps2": accelerations[step, vehicle],
        }
    )


def _tracked(truth: pd.DataFrame, run: str) -> pd.DataFrame:
    """A tracker's output: drift, jumps, missed vehicles, broken tracks, an identity switch and a false track."""
    rng, error = random_for("freeway", run), TRACKER_ERRORS[run]
    last_id = int(truth["vehicle"].max())
    noise = drift(rng, FRAME_COUNT + 1, 2 * (last_id + 1), 0.99).reshape(FRAME_COUNT + 1, -1, 2)
    along, across = ndimage.gaussian_filter1d(noise, _NOISE_FRAMES, axis=0)[truth["frame"], truth["vehicle"]].T
    tracks = truth.assign(front_m=truth["front_m"] + 0.7 * error * along, across_m=truth["across_m"] + 0.15 * across)
    vehicle, front_m = truth["vehicle"], truth["front_m"]
    whole = truth.groupby("vehicle")["frame"].agg(["min", "max"]).query(f"min > 1 and max < {FRAME_COUNT}")
    faults = round(2.4 * error)
    switched, copied, *others = rng.permutation(whole.index[:-4].to_numpy())
    follower = vehicle[(vehicle > switched) & (truth["lane"] == truth["lane"][vehicle == switched].iloc[0])].min()
    others = [each for each in others if each != follower]
    missed, broken, jumping = np.reshape(others[: 3 * faults], (3, faults))

    # The box slips from the bumper to the shadow ahead of it, which looks like an impossible acceleration.
    tracks.loc[vehicle.isin(jumping) & (front_m > 0.7 * SECTION_M), "front_m"] += 0.15

    late = truth["frame"] > (whole.loc[switched, "max"] + truth["frame"][vehicle == follower].min()) / 2
    tracks["vehicle"] = vehicle.mask(late, vehicle.replace({switched: follower, follower: switched}))
    tracks.loc[vehicle.isin(broken) & (front_m > SECTION_M / 2), "vehicle"] += last_id
    lost = vehicle.isin(missed) | (vehicle.isin(broken) & ((front_m - SECTION_M / 2).abs() < 4))
    # A shadow on the hard shoulder, taken for a vehicle.
    shadow = tracks[(vehicle == copied) & (front_m < 45)]
    shadow = shadow.assign(vehicle=2 * last_id + 1, lane=3, across_m=2.5 * LANE_WIDTH_M, front_m=shadow["front_m"] + 9)
    return pd.concat([tracks[~lost], shadow], ignore_index=True)


def _as_ngsim(tracks: pd.DataFrame) -> pd.DataFrame:
    tracks = tracks.sort_values("front_m")
    queue, truck = tracks.groupby(["frame", "lane"]), tracks["length_m"] > 7
    headway_m = queue["front_m"].shift(-1) - tracks["front_m"]
    time_headway_s = (headway_m / tracks["speed_mps"]).clip(upper=9999.99).fillna(0)
    # Three decimals, as in NGSIM: with fewer, rounding alone would look like acceleration.
    x_ft, y_ft = _feet(tracks["across_m"]), _feet(tracks["front_m"], decimals=3)
    table = {
        "Vehicle_ID": tracks["vehicle"],
        "Frame_ID": tracks["frame"],
        "Total_Frames": tracks.groupby("vehicle")["frame"].transform("size"),
        "Global_Time": _START_EPOCH_MS + 100 * tracks["frame"],
        "Local_X": x_ft,
        "Local_Y": y_ft,
        "Global_X": x_ft,
        "Global_Y": y_ft,
        "v_Length": _feet(tracks["length_m"]),
        "v_Width": np.where(truck, 8, 6),
        "v_Class": np.where(truck, 3, 2),
        "v_Vel": _feet(tracks["speed_mps"]),
        "v_Acc": _feet(tracks["acceleration_mps2"]),
        "Lane_ID": tracks["lane"],
        "Preceding": queue["vehicle"].shift(-1, fill_value=0),
        "Following": queue["vehicle"].shift(1, fill_value=0),
        "Space_Headway": _feet(headway_m.fillna(0)),
        "Time_Headway": time_headway_s.round(2),
    }
    return pd.DataFrame(table).sort_values(["Vehicle_ID", "Frame_ID"])


def _feet(metres: "pd.Series[float]", decimals: int = 1) -> Floats:
    # Adding zero turns -0.0 into 0.0.
    return np.round(metres.to_numpy() / FOOT_M, decimals) + 0.0


def _draw_stmap(lane: pd.DataFrame) -> Image.Image:
    rng = random_for("freeway", "stmap")
    row_m = np.arange(METRES_PER_ROW / 2, SECTION_M, METRES_PER_ROW)
    bands = 122 + 5 * drift(rng, len(row_m), 1, 0.93) + 22 * (row_m % 19 < 0.6)[:, None]
    rgb = (bands + 1.5 * np.sin(np.arange(FRAME_COUNT) / 70))[..., None] + np.array([0.0, 1, 4])
    paints = np.array([(228, 228, 230), (38, 40, 46), (172, 48, 44), (46, 78, 156), (186, 190, 196), (214, 178, 70)])
    for _, track in lane.groupby("vehicle"):
        front_m, speed_mps, frame = (track[name].to_numpy() for name in ("front_m", "speed_mps", "frame"))
        # The body stays in view for a moment after the front has left the section.
        after = np.arange(1, min(FRAME_COUNT - frame[-1], 40) + 1)
        front_m = np.append(front_m, front_m[-1] + max(speed_mps[-1], 3) * FRAME_INTERVAL_S * after)
        behind_front = (front_m - row_m[:, None]) / track["length_m"].iloc[0]
        row, step = np.nonzero((behind_front >= 0) & (behind_front < 1))
        windscreen = np.abs(behind_front[row, step] - 0.33) < 0.07
        rgb[row, frame[0] - 1 + step] = np.where(windscreen[:, None], (58, 66, 78), paints[rng.integers(len(paints))])
    grain = 3 * np.rint(rng.normal(0, 0.7, (*rgb.shape[:2], 1)))
    return Image.fromarray(np.rint(ndimage.gaussian_filter(rgb, (0.5, 0.4, 0)) + grain).astype(np.uint8))
