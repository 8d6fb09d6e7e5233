"""The presenter of tracks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.failures import pick_table
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import Presenter
from bevlens.metrics import Outcome, Side, TrackResult
from bevlens.metrics.analysis.failures.tracks import MOSTLY_LOST, unmatched_tracks
from bevlens.metrics.data.tracks import FOOT_M
from bevlens.metrics.scoring.task import Measured, other_side
from bevlens.metrics.scoring.tracks.points import TrackPoints
from bevlens.metrics.scoring.tracks.task import TrackTask

# Most of a good tracker's errors lie below 5 ft, so the steps are finest there.
MAE_STOPS_M = tuple((FOOT_M * np.r_[np.arange(1, 50) / 10, np.arange(10, 30) / 2, 15:31]).round(6).tolist())
_WHOLE = ("detection_rate", "false_rate", "mae_m")
_BY_FRAME = ("HOTA", "MOTA", "IDF1", "MOTP", "IDSW")
_COUNTS = ("tp", "fp", "fn")


def source_of(task: Measured) -> str | None:
    """The name of the task whose objects these tracks are made of, if any."""
    return "boxes" if isinstance(task, TrackTask) and task.is_from_boxes else None


class TrackPresenter(Presenter):
    pages = ("Tracks", "Metrics", "Compare")
    leading_metrics = ("HOTA", "MOTA", "IDF1", "IDSW", *_WHOLE)
    result: TrackResult

    def sliders(self) -> list[Slider]:
        task, options, group = self.result.task, self.result.options, []
        if task.has_trajectories:
            mae, overlap = options["mae"], options["overlap"]
            text, explanation = f"< {mae:.2f} m, {mae / FOOT_M:.1f} ft", "Over the frames that both trajectories have."
            group.append(Slider(f"{self.name}.mae", "Mean error", mae, text=text, help=explanation, stops=MAE_STOPS_M))
            explanation = "The share of a labelled trajectory's frames that its match must have too."
            text = f"≥ {overlap:.0%}" if overlap else "any"
            group.append(Slider(f"{self.name}.overlap", "Time overlap", overlap, text=text, help=explanation))
        if task.closeness:
            explanation = "How close two boxes must be in a frame, for MOTA, IDF1 and the identity switches."
            per_frame = self._match_slider(task.closeness[options["measure"]].measure, explanation)
            group.insert(len(group) if task.is_road else 0, per_frame)
        return group

    def sentences(self) -> Iterator[str]:
        metrics = self.summary
        if metrics.get("detection_rate", -1) >= 0:
            false = f"; {wording.of_100(rate)} of its own match none" if (rate := metrics["false_rate"]) >= 0 else ""
            yield f"It follows {wording.of_100(metrics['detection_rate'])} true trajectories{false}."
        if "IDSW" in metrics:
            yield f"It switches identity {wording.counted(int(metrics['IDSW']), 'time')}."

    @property
    def source(self) -> str | None:
        return source_of(self.result.task)

    @cached_property
    def points(self) -> TrackPoints:
        return TrackPoints(self.result)

    def switch_sentence(self, label: int) -> str:
        switch = self.result.switches.loc[lambda table: table["label"] == label].iloc[0]
        return f"Track {switch['track']} was followed as {switch['old']}, and from here on as {switch['new']}."

    def track_sentence(self, side: Side, history: pd.DataFrame) -> str:
        """`history` holds one track's points."""
        task, matched = self.result.task, history[history["partner"] >= 0]
        story = "Missed." if side == "label" else "False."
        if len(matched):
            ids = task.identities.opposite(side).ids[matched["partner"].unique()]
            partners = f"{other_side(side)} {' then '.join(ids)}" if len(ids) < 4 else f"{len(ids)} tracks"
            verdict = "Matches" if (history["outcome"] == Outcome.TP).any() else f"{story} The closest is"
            error = f"{matched['error'].abs().mean():.2f} {'m' if task.has_trajectories else 'px'}"
            story = f"{verdict} {partners}: {error} off on average, in {len(matched):,} of {len(history):,} frames."
        if task.is_from_boxes and not self.points.is_on_ground:
            story += " Motion is as seen from the ego vehicle."
        return story

    @property
    def failure_kinds(self) -> dict[str, str]:
        """What each list holds."""
        rule = "unmatched" if self.result.whole else f"matched in under {MOSTLY_LOST:.0%} of their frames"
        return {"missed": rule, "false": rule} | ({"switches": "identity switches"} if self.result.by_frame else {})

    def failures(self, kind: str) -> tuple[Side, pd.DataFrame]:
        """A table with the `row` of an object of each failure, and that object's side."""
        if kind == "switches":
            return "label", self.result.switches.rename(columns={"label": "row"})
        side: Side = "prediction" if kind == "false" else "label"
        return side, unmatched_tracks(self.points, side)

    def failure_table(self, side: Side, failures: pd.DataFrame) -> str:
        """A click reports the object's row."""
        task, clock, are_switches = self.result.task, self.points.clock, "old" in failures
        tracks, objects, rows = task.identities.of(side), task.tables.of(side), {}
        for each in failures.to_dict("records"):
            row, frame = each["row"], objects.frame[each["row"]]
            time = f"{clock.times[frame]:,.1f} s" if clock.unit == "s" else f"frame {task.frames.ids[frame]}"
            detail = f"{each['old']} to {each['new']}" if are_switches else f"{each['frames']:,}"
            place = f"{task.frames.scene[frame]} {time}".strip()
            rows[row] = [place, objects.classes[objects.cls[row]], tracks.ids[tracks.track[row]], detail]
        head = ("Where", "Lane" if task.is_road else "Class", "Track", "Followed as" if are_switches else "Frames")
        return pick_table(head, rows)

    def cards(self) -> list[str]:
        """One for each way of matching, the task's own way first."""
        task, options, cards = self.result.task, self.result.options, []
        if self.result.by_frame:
            own = {key: value for key, value in options.items() if key not in ("mae", "overlap")}
            keys = (*_BY_FRAME[:3], "IDSW") if task.is_road else (*_BY_FRAME, *_COUNTS[1:])
            tiles = markup.live_tiles(self.name, self.summary, keys) + self.official_tiles(self.result.subset, 1)
            cards.append(markup.card("Frame by frame", wording.settings_text(task, own), markup.tiles(tiles)))
        if self.result.whole:
            own = {key: options[key] for key in ("mae", "overlap")}
            tiles = markup.live_tiles(self.name, self.summary, (*_WHOLE, *_COUNTS) if task.is_road else _WHOLE[:2])
            cards.append(markup.card("Whole trajectories", wording.settings_text(task, own), markup.tiles(tiles)))
        return cards[::-1] if task.is_road else cards

    def main_table(self) -> pd.DataFrame:
        """The main metrics by lane on a road, and else by class."""
        if self.result.task.is_road:
            return self.classes[[*_COUNTS, *_WHOLE]].rename_axis("lane")
        return self.classes[[*_COUNTS, *_BY_FRAME]]
