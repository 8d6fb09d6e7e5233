"""Buttons to turn the pages of a list."""

from functools import partial

import streamlit as st

from bevlens.dashboard.html import markup
from bevlens.dashboard.state import State

PAGE_SIZE = 12


def pager(state: State, key: str, count: int) -> int:
    """Returns the position of the page's first row."""
    page, last = first_row(state, key, count) // PAGE_SIZE, (count - 1) // PAGE_SIZE
    st.html(markup.heading("", f"{page + 1:,} / {last + 1:,}", "The page"), width="content")
    for label, by, end in (("Previous page", -1, 0), ("Next page", 1, last)):
        icon = f":material/chevron_{'left' if by < 0 else 'right'}:"
        turn = partial(state.set, key, page + by or None)
        st.button("", key=label.lower().replace(" ", "-"), icon=icon, help=label, disabled=page == end, on_click=turn)
    return page * PAGE_SIZE


def first_row(state: State, key: str, count: int) -> int:
    return max(min(state.get(key, 0), (count - 1) // PAGE_SIZE), 0) * PAGE_SIZE
