"""Typed tables, checked once when built and trusted afterwards."""
