"""The error that a user can act on."""


class AssayError(Exception):
    """Bad input or settings. Shown as one message, with no traceback."""

    exit_code = 2
