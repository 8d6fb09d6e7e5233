"""Which vehicles does this map show?"""

import streamlit as st

from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.tracks import traffic_map
from bevlens.dashboard.view import View


def show(view: View) -> None:
    st.html(markup.heading("Spatial-temporal map", view.study.project.title))
    for warning in view.study.project.warnings:
        st.warning(literal(warning))
    traffic_map.show(view, None, st.container(horizontal=True, vertical_alignment="center"))
