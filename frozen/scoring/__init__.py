"""Metrics and the bootstrap, on arrays. Nothing here knows of files."""
