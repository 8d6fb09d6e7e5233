"""Metrics by range, size or any column."""
