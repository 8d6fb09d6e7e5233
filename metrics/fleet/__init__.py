"""Data sets that outgrow one machine: scoring them on a Dask cluster, and reading only some of their scenes."""
