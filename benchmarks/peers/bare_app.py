"""The floor for every page: a slider, a button and a line of text."""

import streamlit as st

st.session_state.clicks = st.session_state.get("clicks", 0) + st.button("More")
st.text(f"value {st.slider('value', 0, 100, 50)} after {st.session_state.clicks} clicks")
