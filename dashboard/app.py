"""The script that Streamlit runs for every change."""

from bevlens.dashboard.router import show

show()
