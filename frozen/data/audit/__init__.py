"""Checks of a log for leaks, position bias and mistakes in its spec."""
