"""Readers of 3D boxes."""
