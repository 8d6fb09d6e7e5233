"""The floor for every page: a slider and a line of text."""

import streamlit as st

st.text(f"value {st.slider('value', 0, 100, 50)}")
