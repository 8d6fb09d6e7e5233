"""Vehicle trajectories from a spatial-temporal map."""
