"""The seeded generator of the synthetic demo."""
