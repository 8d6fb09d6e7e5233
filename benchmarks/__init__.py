"""Timings as ratios to a peer or a floor measured in the same run. Start with `python -m benchmarks --help`."""
