"""Measurements of speed, and the published runs."""
