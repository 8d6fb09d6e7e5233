"""The Tracks page."""
