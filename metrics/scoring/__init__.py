"""Pairs, matching, PR curves and confusion counts."""
