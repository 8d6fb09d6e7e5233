"""Readers of map polylines."""
