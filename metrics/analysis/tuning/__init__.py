"""How metrics follow each threshold."""
