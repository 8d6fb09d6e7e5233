"""From a mask to trajectories: clean it, follow each strand's front edge, and join the pieces of one vehicle."""

import numpy as np
import pandas as pd
from scipy import ndimage

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.runtime import limits
from bevlens.metrics.scoring.assignment import best_assignment

EDGE_ROWS = 2  # masks are ragged this close to the map's edge
HIDDEN_COVER = 0.15  # a row with less than this share of the usual traffic is behind a gantry or a bridge
LEAP_ROWS = 25
FITTED_POINTS = 12
JOIN_FRAMES = (-20, 30)  # a piece may start this long after the end of the one that it continues
LEAST_PIECE_FRAMES, LEAST_TRACK_FRAMES = 3, 5
LEAST_TRAVEL_ROWS = 10


def cleaned(mask: Bools, fill: int, speck: int) -> Bools:
    """Close and open along the road only, since along time neighbouring strands would merge; then drop small blobs."""
    grown = ndimage.grey_closing(mask.view(np.uint8), (fill + 1, 1))
    blob, _ = ndimage.label(ndimage.grey_opening(grown, (speck + 1, 1)), np.ones((3, 3)))
    is_vehicle = np.bincount(blob.ravel()) > (2 * speck) ** 2
    is_vehicle[0] = False
    kept: Bools = is_vehicle[blob]
    return kept


def trajectories(mask: Bools, join: int) -> pd.DataFrame:
    """A row per vehicle and column: `track` from 1, `column`, the front's `row` counted in row edges, and `filled`."""
    rising = _rises(mask)
    mask = mask[::-1] if rising else mask
    points = _long(_front_pieces(mask), LEAST_PIECE_FRAMES)
    points["track"] = _joined(points, join)[points["track"]]
    # Where two pieces of a vehicle overlap in time, the one further ahead is its front.
    points = _long(points.groupby(["track", "column"])["row"].max().reset_index(), LEAST_TRACK_FRAMES)
    rows = points.groupby("track")["row"]
    points = points[rows.transform("last") - rows.transform("first") >= LEAST_TRAVEL_ROWS]
    points = _gaps_filled(points)
    return points.assign(row=len(mask) - points["row"]) if rising else points


def _rises(mask: Bools) -> bool:
    """Whether traffic moves up the map: then a column fits the next one better when shifted up than down."""
    before, after = mask[:, :-1], mask[:, 1:]
    return bool(np.count_nonzero(before[1:] & after[:-1]) > np.count_nonzero(before[:-1] & after[1:]))


def _front_pieces(mask: Bools) -> pd.DataFrame:
    """Chain each column's runs of vehicle rows to those of the next. Strands that touch for a while stay apart."""
    cover = mask.mean(axis=1)
    is_hidden = cover < HIDDEN_COVER * np.median(cover)
    # Without the hidden rows, a strand stays in one piece even if its vehicle stops beneath them.
    visible = np.flatnonzero(~is_hidden)
    mask, height = mask[visible], len(visible) + 2
    # Positions count down one column after another, with an empty row at each end.
    steps = np.diff(np.pad(mask, ((1, 1), (0, 0))).T.ravel().view(np.int8))
    top, front = np.flatnonzero(steps == 1), np.flatnonzero(steps == -1)
    run, later = _spread(np.searchsorted(front, top + height), np.searchsorted(top, front + height, "right"))
    advance = front[later] - front[run] - height
    links = best_assignment(run, later, 1 / (1 + np.abs(advance)))
    # A front that leaps has passed to another vehicle, or to a shadow.
    last_advance = np.full(len(front), np.nan)
    last_advance[later[links]] = advance[links]
    links = links[~(np.abs(advance[links] - last_advance[run[links]]) > LEAP_ROWS)]
    column, row = front // height, visible[front % height - 1] + 1
    points = pd.DataFrame({"track": _chains(run[links], later[links], len(front)), "column": column, "row": row})
    is_cut_off = ndimage.binary_dilation(np.append(is_hidden, True), iterations=EDGE_ROWS)
    return points[~is_cut_off[row]].sort_values(["track", "column"])


def _joined(points: pd.DataFrame, reach_rows: int) -> Ints:
    """The vehicle of each piece. Lines fitted to the facing ends must each predict the other's end."""
    pieces = points.groupby("track")
    start, start_row, start_speed = _end_lines(pieces.head(FITTED_POINTS), "first")
    end, end_row, end_speed = _end_lines(pieces.tail(FITTED_POINTS), "last")
    by_start = np.argsort(start, kind="stable")
    earliest, latest = (end + frames for frames in JOIN_FRAMES)
    piece, place = _spread(*np.searchsorted(start[by_start], [earliest, latest + 1]))
    later = by_start[place]
    frames, rows = start[later] - end[piece], start_row[later] - end_row[piece]
    miss = np.maximum(np.abs(rows - end_speed[piece] * frames), np.abs(rows - start_speed[later] * frames))
    follows = (start[later] > start[piece]) & (end[later] > end[piece])
    links = best_assignment(piece, later, np.where(follows, reach_rows - miss, 0.0))
    return _chains(piece[links], later[links], len(start))


def _end_lines(points: pd.DataFrame, end: str) -> tuple[Floats, Floats, Floats]:
    """For each piece: the column of its first or last point, the fitted row there, and rows per frame."""
    column, row = points["column"].astype(float), points["row"].astype(float)
    terms = pd.DataFrame({"x": column, "y": row, "xx": column * column, "xy": column * row})
    x, y, xx, xy = terms.groupby(points["track"]).mean().to_numpy().T
    speed, at = ratio(xy - x * y, xx - x * x), column.groupby(points["track"]).agg(end).to_numpy()
    return at, y + speed * (at - x), speed


def _gaps_filled(points: pd.DataFrame) -> pd.DataFrame:
    """Fill in a straight line between the nearest seen points, and number the vehicles in order of appearance."""
    spans = points.groupby("track")["column"].agg(["first", "last", "size"])
    first, last, seen = spans.to_numpy(np.int64).T
    track, column = _spread(first, last + 1)
    offset = np.cumsum(last + 1 - first) - (last + 1)
    known = points["column"].to_numpy(np.int64) + np.repeat(offset, seen)
    rows = np.full(len(track), np.nan)
    rows[known] = points["row"]
    number = np.argsort(np.argsort(first, kind="stable")) + 1
    whole = {"track": number[track], "column": column, "row": pd.Series(rows).interpolate(), "filled": np.isnan(rows)}
    return pd.DataFrame(whole).sort_values(["track", "column"], ignore_index=True)


def _long(points: pd.DataFrame, least_frames: int) -> pd.DataFrame:
    """The tracks of at least this many points, numbered from 0."""
    points = points[points.groupby("track")["row"].transform("size") >= least_frames]
    return points.assign(track=pd.factorize(points["track"], sort=True)[0])


def _spread(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every pair of i and a number from `starts[i]` up to but not including `stops[i]`."""
    limits.PAIRS.check(int((stops - starts).sum()))
    owner, place = rows_of(stops - starts)
    return owner, starts[owner] + place - 1


def _chains(earlier: Ints, later: Ints, count: int) -> Ints:
    """The first member of each member's chain."""
    head = np.arange(count)
    head[later] = earlier
    while (head != head[head]).any():
        head = head[head]
    return head
