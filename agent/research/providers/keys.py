"""Keys come from the environment and are removed from whatever a provider sends back."""

import os

from frozen.errors import AssayError

SECRET_SUFFIXES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
# Local servers take placeholders such as "x" or "none"; hiding those would corrupt a reply's code.
SHORTEST_SECRET = 8


def read_key(*variables: str) -> str | None:
    """The value of the first of these variables that is set."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            # The HTTP client would refuse such a header and quote it, escaped beyond `redact`'s reach.
            if not (key.isascii() and key.isprintable()):
                raise AssayError(f"{variable} holds a character that no key has. Copy the key again.")
            return key
    return None


def redact(text: str) -> str:
    """Replace each secret in the environment with its variable's name."""
    for variable, value in os.environ.items():
        secret = value.strip()
        if variable.upper().endswith(SECRET_SUFFIXES) and len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, f"[{variable}]")
    return text
