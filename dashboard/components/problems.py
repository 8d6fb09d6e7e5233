"""How a page tells of a failure, expected or not."""

import traceback

import streamlit as st

from bevlens.dashboard.components.widgets import literal
from bevlens.metrics.runtime.errors import InputError, explained


def show(error: Exception) -> None:
    if isinstance(error, InputError):
        st.error(literal(error))
        return
    traceback.print_exception(error)
    with st.container(key=f"unexpected-{id(error)}"):
        st.error(literal(f"This could not be shown: {explained(error)} The server's terminal has the details."))
