"""Moving through scenes and frames: by list, by key, by playback or on the timeline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import streamlit as st

from bevlens.dashboard.charts.counts import timeline
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components import widgets
from bevlens.dashboard.controls import Playback, Slider
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.view import View

SPEEDS = {str(rate): f"{rate} frames/s" for rate in (1, 2, 5, 10, 20)}


class Playlist:
    """The frames of the subset, scene by scene, and the viewer's position among them."""

    def __init__(self, view: View) -> None:
        self.view, self.frames, subset = view, view.study.frames, view.subset
        kept = np.flatnonzero(subset.keeps_frames(self.frames))
        kept = kept if len(kept) else np.arange(len(self.frames))
        self.order = kept[np.argsort(self.frames.scene_index[kept], kind="stable")]
        self.position = int(np.argmax(self.order == view.frame))
        self.frame = int(self.order[self.position])
        self.scenes, starts = np.unique(self.frames.scene_index[self.order], return_index=True)
        self.starts = [*starts.tolist(), len(self.order)]
        self.scene = int(np.searchsorted(starts, self.position, side="right")) - 1
        self.in_scene = range(*self.starts[self.scene : self.scene + 2])  # the positions of its frames

    def go_to(self, position: float) -> None:
        self.view.state.update(frame=self.frames.names[self.order[int(position) % len(self.order)]], object=None)

    def show_scene_choice(self) -> None:
        if len(self.scenes) < 2:
            return
        names, state = [self.frames.scenes[scene] for scene in self.scenes], self.view.state

        def choose(name: str) -> None:
            state.set("chosen_scene", None)  # the frame says it already
            self.go_to(self.starts[names.index(name)])

        extras: widgets.Extras = {"label_visibility": "collapsed", "width": 140, "on_change": choose}
        widgets.select(state, "chosen_scene", "Scene", names, names[self.scene], **extras)

    def show_frame_search(self) -> None:
        def search() -> None:
            wanted, st.session_state["frame-search"] = st.session_state["frame-search"].strip(), ""
            if (position := self.find(wanted)) is not None:
                self.go_to(position)
            elif wanted:
                among = " among the chosen scenes" if len(self.order) < len(self.frames) else ""
                st.toast(widgets.literal(f"No frame{among} has the id “{wanted}”."))

        st.text_input(
            "Frame id",
            key="frame-search",
            on_change=search,
            placeholder="Go to frame id",
            label_visibility="collapsed",
            width=120,
        )

    def find(self, wanted: str) -> int | None:
        """The position of a frame by its name, its id or its number. Of several, the first from this scene on."""
        ids, start = self.frames.ids[self.order], self.in_scene.start
        found = np.flatnonzero((self.frames.names[self.order] == wanted) | (ids == wanted))
        if not len(found) and wanted.isdigit():
            found = np.flatnonzero([each.lstrip("0") == wanted.lstrip("0") for each in ids])
        return int(found[np.searchsorted(found, start) % len(found)]) if len(found) else None

    @property
    def speed(self) -> str:
        """A key of `SPEEDS`."""
        chosen = str(self.view.state.get("speed", "10", int | str))
        return chosen if chosen in SPEEDS else "10"

    def timeline(self, tasks: Sequence[FramePresenter]) -> Chart:
        """Errors per frame, added up over these tasks."""
        frames = self.order[self.in_scene]
        counts = sum((each.frame_counts(frames) for each in tasks), np.zeros((len(frames), 3), np.int64))
        return timeline(counts, list(self.frames.names[frames]), self.in_scene.start, self.position)

    def transport(self, layout: str, *, loops: bool) -> Slider:
        """`layout` stands for whatever else on the page a live answer cannot change."""
        first, last, name = self.in_scene[0], self.in_scene[-1], self.frames.ids[self.frame]
        text = f"{self.position - first + 1:,} / {len(self.in_scene):,} · {'frame ' * name.isdigit()}{name}"
        keys = "← and → step through frames; with Shift, to this scene's start or the next scene. Space plays."
        slider = Slider("frame", "Frame", self.position, first, last, 1, text, keys, on_move=self.go_to, transport=True)
        return replace(slider, playback=Playback(int(self.speed), loops, f"{first} {layout}"))
