"""bevlens.toml: reading, checking and export."""
