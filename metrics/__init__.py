"""The bevlens library."""
