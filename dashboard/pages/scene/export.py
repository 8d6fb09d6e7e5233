"""Saving the current view as a picture, or its scene as a clip."""

from functools import partial

import streamlit as st

from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.scene.model import SceneModel
from bevlens.dashboard.pages.scene.playlist import Playlist
from bevlens.dashboard.pages.scene.slides import scenes_at, slide
from bevlens.dashboard.render.browser import find_browser
from bevlens.dashboard.render.encoding import FORMATS, FileFormat
from bevlens.dashboard.view import View
from bevlens.metrics import InputError

MOST_FRAMES = 100  # the page waits three minutes for a download, and other viewers' files wait their turn


def show(scene: SceneModel) -> None:
    menu = st.popover("Save", key="save-view", on_change="rerun")
    if menu.open:
        with menu:
            _buttons(scene)


def _buttons(scene: SceneModel) -> None:
    try:
        find_browser()
    except InputError as error:
        st.html(markup.remark("The camera button in the view's corner saves it as PNG."))
        st.html(markup.remark(f"For a caption or a clip, {error}"))
        return
    count = len(scene.playlist.in_scene)
    clip = "This scene" if count <= MOST_FRAMES else f"Up to {MOST_FRAMES} frames from here"
    for suffix, kind in FORMATS.items():
        if count > 1 or not kind.is_clip:
            label = f"{clip if kind.is_clip else 'This frame'} as {suffix[1:].upper()}"
            # Streamlit calls it on a click, in a thread of its own.
            make = partial(_rendered, scene.view, kind)
            st.download_button(label, make, f"bevlens{suffix}", kind.media_type, on_click="ignore", width="stretch")
    st.html(markup.remark("With a caption and the key. A clip takes about a second for each frame."))


def _rendered(view: View, kind: FileFormat) -> bytes:
    playlist = Playlist(view := view.afresh())
    positions = playlist.in_scene
    if not kind.is_clip or len(positions) > MOST_FRAMES:
        positions = range(playlist.position, positions.stop)[: min(kind.most_frames, MOST_FRAMES)]
    return kind.render(map(slide, scenes_at(view, positions)), int(playlist.speed))
