"""Which spatial-temporal map is shown: the project's or an uploaded one, with its mask and its place on the road."""

import io
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from bevlens.dashboard.components import widgets
from bevlens.dashboard.state import State
from bevlens.dashboard.view import View
from bevlens.metrics.project.file import MAP_FORMATS
from bevlens.metrics.runtime.memo import Memo, memoized
from bevlens.metrics.stmap.footage import read_image, read_mask
from bevlens.metrics.stmap.layout import MapLayout
from bevlens.metrics.stmap.traffic_map import TrafficMap, map_of_project, mask_by_model

_UPLOADED_MAP = "upload."  # its fields have keys of their own, so that they never move the project's map


@dataclass(eq=False)
class _Upload:
    name: Path
    content: bytes


def chosen(view: View) -> TrafficMap | None:
    """Draws its controls in the current row."""
    # A file uploader forgets its file once it is not drawn, so the tab keeps them, until it opens other data.
    by_data: Memo[Hashable, dict[str, _Upload]] = st.session_state.setdefault("map_uploads", Memo(1))
    uploads = by_data.get(view.state.get("files", (), tuple[str, ...]), dict)
    with st.popover("Upload a map"):
        image = _upload(uploads, "map", "Map, with time to the right", [*MAP_FORMATS])
        mask = _upload(uploads, "mask", "Mask, or model from stmap-train", [*MAP_FORMATS, ".safetensors"])
    if image:
        traffic = _read(image)
    elif "stmap" in view.study.project.companions:
        traffic = map_of_project(view.study.project)
    else:
        return None
    with st.popover("Scale and lane"):
        layout = _layout(view.state, _UPLOADED_MAP if image else "", traffic.layout)
    if mask:
        traffic = _masked(mask, traffic)
    return traffic if layout == traffic.layout else _placed(traffic, layout)


@memoized()
def _read(image: _Upload) -> TrafficMap:
    return TrafficMap(read_image(image.name, io.BytesIO(image.content)))


@memoized()
def _masked(upload: _Upload, traffic: TrafficMap) -> TrafficMap:
    if upload.name.suffix.lower() in MAP_FORMATS:
        mask = read_mask(upload.name, io.BytesIO(upload.content))
    else:
        mask = mask_by_model(upload.name, upload.content)(traffic.pixels)
    return replace(traffic, given_mask=mask, mask_source=upload.name.name)


@memoized(4)
def _placed(traffic: TrafficMap, layout: MapLayout) -> TrafficMap:
    return replace(traffic, layout=layout)


def _upload(uploads: dict[str, _Upload], kind: str, label: str, suffixes: list[str]) -> _Upload | None:
    key = f"{kind}-upload"

    def keep() -> None:
        file: UploadedFile | None = st.session_state[key]
        if file:
            uploads[kind] = _Upload(Path(file.name), file.getvalue())

    def forget() -> None:
        uploads.pop(kind, None)

    if kind in uploads:
        name = widgets.literal(uploads[kind].name)
        st.button(f"Remove {name}", f"{kind}-remove", icon=":material/close:", on_click=forget)
    else:
        st.file_uploader(label, suffixes, key=key, on_change=keep)
    return uploads.get(kind)


def _layout(state: State, prefix: str, saved: MapLayout) -> MapLayout:
    scale = saved.metres_per_row or 0.0
    with st.container(horizontal=True):
        if not saved.calibration:
            label = "Metres per row, or 0"
            scale = widgets.number(state, f"{prefix}scale", label, scale, 0.0, 1e3, format="%.3f", width=140)
        first = widgets.number(state, f"{prefix}first", "First frame", saved.first_frame, 0, 10**9, width=100)
        lane = widgets.number(state, f"{prefix}lane", "Lane", saved.lane, 0, 1000, width=80)
    return msgspec.structs.replace(saved, metres_per_row=scale or None, first_frame=int(first), lane=int(lane))
