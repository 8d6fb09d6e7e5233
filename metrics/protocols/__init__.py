"""A module per benchmark."""
