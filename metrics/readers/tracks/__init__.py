"""Readers of tracks."""
