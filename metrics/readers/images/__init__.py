"""Readers of image boxes."""
