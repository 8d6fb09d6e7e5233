"""The script that Streamlit runs for every change."""

from bevlens.dashboard.server.router import show

show()
