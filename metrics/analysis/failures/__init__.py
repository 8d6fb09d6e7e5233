"""Why each failure happened, and which matter most."""
