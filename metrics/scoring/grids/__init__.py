"""The grid family: occupancy and masks, reduced to counts of cells."""
