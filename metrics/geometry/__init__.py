"""Overlaps, line distances, angles and rays: arrays in, arrays out."""
