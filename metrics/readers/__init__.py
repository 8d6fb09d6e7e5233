"""A module per format, each turning files into tables."""
