"""One frame, drawn from above, through a camera or in 3D."""
