"""Causes, slices, tuning, comparison and input checks. All of them read results."""
