"""NGSIM vehicle trajectories, in feet: the 18 freeway columns, or the 24 and 25 of arterials and the data portal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.tracks import FOOT_M, NGSIM_FPS, Tracks, numbered_frames
from bevlens.metrics.readers.files import bare_sheets
from bevlens.metrics.readers.files.bare_sheets import FirstRow, first_row, is_named_as_labels, whole_numbers
from bevlens.metrics.readers.files.sheet_files import known_columns, read_sheet, sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.tracks.conventions import lane_name

NAME = "NGSIM"
IS_CACHED = True
_LEADING = (
    *("Vehicle_ID", "Frame_ID", "Total_Frames", "Global_Time", "Local_X", "Local_Y", "Global_X", "Global_Y"),
    *("v_Length", "v_Width", "v_Class", "v_Vel", "v_Acc", "Lane_ID"),
)
_LAYOUTS = {18: _LEADING, 24: _LEADING, 25: (*_LEADING, *(f"Unnamed {n}" for n in range(10)), "Location")}
COLUMNS = Vocabulary({name.lower(): () for name in (*_LEADING, "Location")}, text=("location",))
_REQUIRED = ("vehicle_id", "frame_id", "local_y")
_FOOTPRINT = ("local_x", "v_length", "v_width")
_SAME_START_MS = 60_000


class Recording(NamedTuple):
    """Vehicle and frame ids start afresh at each place and in each period."""

    location: str
    start_ms: float  # the time of frame 0
    name: str


def recognises(source: Source) -> bool:
    if not source.path.is_file() or (source.is_guess and is_named_as_labels(source.path) != source.is_labels):
        return False
    if not source.head.strip():
        return not source.is_guess and source.has_labels_in(NAME)
    first = first_row(source.head)
    return is_ngsim(known_columns(source.path, source.head, vocabulary(source))) or bool(first and _bare_names(first))


def vocabulary(source: Source) -> Vocabulary:
    is_tracks = source.task in (None, "tracks")
    return replace(COLUMNS, declared=source.declared_columns("tracks", list(COLUMNS.synonyms)) if is_tracks else {})


def is_ngsim(known: set[str]) -> bool:
    return "local_y" in known or {"vehicle_id", "frame_id", "lane_id"} <= known


def settings_of(source: Source) -> object:
    return _labelled_recordings(source), vocabulary(source).declared


def read(source: Source) -> Tracks:
    if not source.head.strip():
        return from_dataframe(pd.DataFrame(columns=_REQUIRED), replace(source, conventions={}))
    if (first := first_row(source.head)) and (names := _bare_names(first)):
        return _tracks(bare_sheets.read_bare_sheet(source.path, first, names, vocabulary(source)), source)
    return _tracks(read_sheet(source.path, vocabulary(source)), source)


def from_dataframe(df: pd.DataFrame, source: Source) -> Tracks:
    return _tracks(sheet_of(df, source.path, vocabulary(source)), source)


def _bare_names(first: FirstRow) -> tuple[str, ...] | None:
    """The columns of a file that has no header, or whose cells are set apart by runs of blanks."""
    if len(first.above) == len(first.cells) or len(COLUMNS.known(first.above)) > 1:
        is_aligned = first.separator == " " and len(first.above) == len(first.cells)
        return tuple(first.above) if is_aligned and is_ngsim(COLUMNS.known(first.above)) else None
    # KITTI's tracking results have 18 columns too, but a word in the third.
    return _LAYOUTS.get(len(first.cells)) if len(first.cells) > 2 and first.cells[2][:1].isdigit() else None


def _tracks(sheet: Sheet, source: Source) -> Tracks:
    sheet.require_declared(vocabulary(source).declared, "tracks")
    sheet.require(_REQUIRED, "NGSIM trajectories")
    number, (code, ids) = whole_numbers(sheet, "frame_id"), sheet.codes("vehicle_id")
    ms_per_frame = _ms_per_frame(sheet, code, number)
    scene, recordings = _recordings(sheet, number, ms_per_frame, source)
    frames, frame = numbered_frames(number, scene, [recording.name for recording in recordings])
    lane = whole_numbers(sheet, "lane_id") if sheet.has("lane_id") else None
    cls, classes = _main_lanes(scene.astype(np.int64) * len(ids) + code, lane)
    along_m = sheet.numbers("local_y") * FOOT_M
    corners, warnings = _footprints(sheet, along_m)
    spelled = {"along_m": sheet.headers["local_y"], "track": sheet.headers["vehicle_id"]}
    tracks = Tracks(
        origin=Origin(sheet.path, NAME, "tracks", field_names=spelled, warnings=warnings),
        frames=frames,
        classes=classes,
        frame=frame,
        cls=cls,
        score=np.ones(len(sheet)),
        row=sheet.rows,
        extra={"track": pd.Categorical.from_codes(code, pd.Index(ids))},
        context={"recordings": recordings, "frame_s": ms_per_frame / 1000 if ms_per_frame else 1 / NGSIM_FPS},
        along_m=along_m,
        lane=lane,
        corners=corners,
    )
    return _without_copies(tracks, code, along_m)


def _footprints(sheet: Sheet, front_m: Floats) -> tuple[Floats | None, tuple[str, ...]]:
    """None unless every row has one, with a warning if some have. Converters fill unknown columns with zeros."""
    if not all(sheet.has(name) for name in _FOOTPRINT):
        return None, ()
    across, length, width = (sheet.numbers(name) * FOOT_M for name in _FOOTPRINT)
    if not (known := (length > 0) & (width > 0) & np.isfinite(across + length + width)).all():
        where = f"{sheet.path.name}, row {sheet.rows[known.argmin()]}"
        warning = f"{where} lacks Local_X, v_Length or v_Width, so only whole trajectories are scored."
        return None, (warning,) if known.any() else ()
    return np.column_stack([across - width / 2, front_m - length, across + width / 2, front_m]), ()


def _main_lanes(track: Ints, lane: Ints | None) -> tuple[Ints, tuple[str, ...]]:
    """For each row, the lane in which its track spends most frames."""
    if lane is None or not len(lane):
        return np.zeros(len(track), np.int32), ("any lane",) if len(track) else ()
    visits = pd.DataFrame({"track": track, "lane": lane}).value_counts().reset_index()
    main = visits.sort_values(["count", "lane"], ascending=[False, True]).drop_duplicates("track")
    cls, lanes = pd.factorize(main["lane"], sort=True)
    return cls[pd.Index(main["track"]).get_indexer(pd.Index(track))].astype(np.int32), tuple(map(lane_name, lanes))


def _ms_per_frame(sheet: Sheet, vehicle: Ints, number: Ints) -> float | None:
    """By the clock of the longest track. None without a clock, or if a spreadsheet has rounded it away."""
    if not len(sheet) or not sheet.has("global_time") or not np.isfinite(time_ms := sheet.numbers("global_time")).all():
        return None
    rows = np.flatnonzero(vehicle == np.bincount(vehicle).argmax())
    rows = rows[np.argsort(time_ms[rows], kind="stable")]
    frames = np.diff(number[rows])
    steps = np.diff(time_ms[rows])[frames > 0] / frames[frames > 0]
    return float(np.median(steps)) if len(steps) and 1 <= np.median(steps) <= 100_000 else None


def _recordings(sheet: Sheet, number: Ints, ms_per_frame: float | None, source: Source) -> tuple[Ints, list[Recording]]:
    place, places = sheet.optional_codes("location")
    start_ms = sheet.numbers("global_time") - ms_per_frame * number if ms_per_frame else np.zeros(len(sheet))
    scene, found = np.zeros(len(sheet), np.int32), list[Recording]()
    for index, location in enumerate(places):
        here = place == index
        starts = np.sort(pd.unique(start_ms[here]))
        starts = starts[np.diff(starts, prepend=-np.inf) > _SAME_START_MS]
        scene[here] = len(found) + np.searchsorted(starts, start_ms[here], "right") - 1
        found += [Recording(location.lower(), start, location.lower()) for start in starts]
    labelled = _labelled_recordings(source)
    if ms_per_frame and max(len(found), len(labelled)) > 1:
        found = [recording._replace(name=_period_name(recording, labelled)) for recording in found]
    return scene, found


def _labelled_recordings(source: Source) -> list[Recording]:
    labels = source.labels_of("tracks", Tracks)
    return [] if labels is None else list(labels.context.get("recordings", []))


def _period_name(recording: Recording, labelled: list[Recording]) -> str:
    """The name that the labels give this period, or else its place and its start in UTC."""
    for other in labelled:
        same_place = not recording.location or other.location in ("", recording.location)
        if same_place and abs(other.start_ms - recording.start_ms) <= _SAME_START_MS:
            return other.name
    start = np.datetime64(int(np.clip(recording.start_ms, -1e15, 1e15)), "ms").astype("datetime64[m]")
    return f"{recording.location} {start}".strip()


def _without_copies(tracks: Tracks, vehicle: Ints, along_m: Floats) -> Tracks:
    """The portal's export holds some rows twice."""
    is_copy = pd.DataFrame({"frame": tracks.frame, "vehicle": vehicle, "along": along_m}).duplicated().to_numpy()
    if not is_copy.any():
        return tracks
    warning = f"{tracks.origin.path.name}: {is_copy.sum():,} rows repeat an earlier row, and are left out."
    left_out = {"repeats an earlier row": int(is_copy.sum())}
    origin = replace(tracks.origin, warnings=(*tracks.origin.warnings, warning), left_out=left_out)
    return replace(tracks[~is_copy], origin=origin)
