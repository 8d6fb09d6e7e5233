"""Bytes into values: JSON, tables, pickles and arrays."""
