"""Streamlit's widgets, bound to the viewer's state so that they last across pages and appear in the address."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import streamlit as st

from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.state import State

Options = Sequence[str] | Mapping[str, str]  # values, or values with their titles


class Extras(TypedDict, total=False):
    """What a widget passes on to Streamlit. `on_change` gets the new value after it is stored."""

    label_visibility: Literal["visible", "collapsed"]
    width: int | Literal["stretch"]
    help: str
    placeholder: str
    format: str
    step: float
    on_change: Callable[..., None]


def literal(text: object) -> str:
    """Users' words for anything that renders Markdown, where an image in a class name would be fetched."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", str(text))


def select(
    state: State, key: str, label: str, options: Options, default: str | None = None, **more: Unpack[Extras]
) -> str:
    value = _one_of(state, key, options, default)
    st.selectbox(label, list(options), format_func=_titles(options), **_bound(state, key, value, more))
    return value


def segments(
    state: State, key: str, label: str, options: Options, default: str | None = None, **more: Unpack[Extras]
) -> str:
    """A row of buttons, left out where there is nothing to choose."""
    value, title = _one_of(state, key, options, default), _titles(options)
    if len(options) > 1:
        arguments = _bound(state, key, value, {"label_visibility": "collapsed", **more})
        st.segmented_control(label, list(options), required=True, format_func=lambda v: literal(title(v)), **arguments)
    return value


def several(
    state: State,
    key: str,
    label: str,
    options: Options,
    default: Sequence[str] = (),
    *,
    pills: bool = False,
    **more: Unpack[Extras],
) -> list[str]:
    values, title = [value for value in state.get(key, list(default), list[str]) if value in options], _titles(options)
    if pills:
        arguments = _bound(state, key, values, {"label_visibility": "collapsed", **more})
        st.pills(label, list(options), selection_mode="multi", format_func=lambda v: literal(title(v)), **arguments)
    else:
        st.multiselect(label, list(options), format_func=title, **_bound(state, key, values, more))
    return values


def toggle(state: State, key: str, label: str, default: bool = False, **more: Unpack[Extras]) -> bool:
    value = state.get(key, default)
    st.toggle(label, **_bound(state, key, value, more))
    return value


def number(
    state: State, key: str, label: str, default: float, low: float, high: float, **more: Unpack[Extras]
) -> float:
    value = min(max(state.get(key, default), low), high)
    # A field in a closed popover misses the session's value, and would open at `low`.
    st.number_input(label, low, high, value, **_bound(state, key, value, more))
    return value


def task_choice(state: State, tasks: Sequence[str]) -> str:
    """The task that a page is about. The choice carries over to the other pages."""
    return segments(state, "task", "Task", {name: STYLES[name].title for name in tasks})


def task_and_room(state: State, tasks: Sequence[str]) -> str:
    """In a row: the choice of task, which pushes the page's sections to the right if it is shown."""
    task = task_choice(state, tasks)
    if len(tasks) > 1:
        st.space("stretch")
    return task


def note_page(title: str) -> None:
    """On another page a widget of the same key is a new one, which would not be told its unchanged value."""
    if st.session_state.get("widgets_page") != title:
        for key in [key for key in st.session_state if str(key).startswith("widget-")]:
            del st.session_state[key]
        st.session_state["widgets_page"] = title


def _one_of(state: State, key: str, options: Options, default: str | None) -> str:
    wishes = (state.get(key, None, str), default, *options)
    return next(value for value in wishes if value is not None and value in options)


def _titles(options: Options) -> Callable[[str], str]:
    return options.__getitem__ if isinstance(options, Mapping) else str


def _bound(state: State, key: str, value: object, more: Extras) -> dict[str, Any]:
    """A widget's arguments. It always shows the value in the viewer's state."""
    widget, then = f"widget-{key}", more.get("on_change")
    st.session_state[widget] = value  # even if it is the same: another page's widget of this key starts out empty

    def store() -> None:
        state.set(key, st.session_state[widget])
        if then:
            then(st.session_state[widget])

    return {**more, "key": widget, "on_change": store}
