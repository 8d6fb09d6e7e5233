"""Unseen widgets for a new tab to draw while the data loads.

The browser fetches each kind of widget when it first meets one, and then holds it back for 0.3 s.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from bevlens.dashboard.charts.style import figure
from bevlens.dashboard.components.chart import chart


@contextmanager
def rehearsing(is_wanted: bool) -> Iterator[None]:
    place = st.container(key="rehearsal").empty()
    if is_wanted:
        with place.container():
            for widget in (st.selectbox, st.multiselect, st.pills):
                widget("Unseen", ["option"])
            st.toggle("Unseen")
            chart(figure([]), "unseen", 10)
    yield
    place.empty()
