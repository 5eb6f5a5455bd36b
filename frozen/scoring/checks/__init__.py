"""Checks of what a lift assumes, against the log that it is about. docs/ranked-logs.md lists them."""
