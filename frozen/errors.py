"""The error that a user can act on."""

ERROR_PREFIX = "assay: "
"""How its message begins on standard error, by which a parent process picks it out."""


class AssayError(Exception):
    """Bad input or settings. Shown as one message, with no traceback."""

    exit_code = 2


class MissingLog(AssayError):
    """A spec names a file that is not here. A frozen copy of the log may do instead."""


class CheckFailed(AssayError):
    """Something that Assay made did not pass its own check."""

    exit_code = 1
