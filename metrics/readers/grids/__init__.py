"""Readers of occupancy grids and label maps."""
