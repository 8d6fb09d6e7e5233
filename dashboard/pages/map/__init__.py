"""A spatial-temporal map that was opened without tracks."""
