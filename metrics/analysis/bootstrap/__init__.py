"""Intervals for the difference between two runs."""
