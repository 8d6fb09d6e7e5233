"""Synthetic photographs of the driving world."""
