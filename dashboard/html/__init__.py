"""Tiles, tables and cards as HTML, shared by the pages and the report."""
