"""Turning the pages of a list of failures or frames."""

from functools import partial

import streamlit as st

from bevlens.dashboard.components.failure_list import PAGE
from bevlens.dashboard.components.failure_walk import PAGE_SIZE
from bevlens.dashboard.html import markup
from bevlens.dashboard.view import View


def pager(view: View, count: int) -> int:
    """Returns the position of the page's first row."""
    last = (count - 1) // PAGE_SIZE
    page = min(max(view.state.get(PAGE, 0), 0), last)
    st.html(markup.heading("", f"{page + 1:,} / {last + 1:,}", "The page"), width="content")
    for label, by, end in (("Previous page", -1, 0), ("Next page", 1, last)):
        icon = f":material/chevron_{'left' if by < 0 else 'right'}:"
        turn = partial(view.state.set, PAGE, page + by or None)
        st.button("", key=label.lower().replace(" ", "-"), icon=icon, help=label, disabled=page == end, on_click=turn)
    return page * PAGE_SIZE
