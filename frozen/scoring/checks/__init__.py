"""Checks of what a lift assumes, against the log that it is about. docs/position-bias.md lists them."""
