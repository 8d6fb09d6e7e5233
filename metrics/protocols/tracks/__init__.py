"""The benchmarks for tracks."""
