"""Keys come from the environment and are removed from whatever a provider sends back."""

import os
import re

from frozen.errors import AssayError

SECRET_SUFFIXES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
# Local servers take placeholders such as "x" or "none"; hiding those would corrupt a reply's code.
SHORTEST_SECRET = 8
_WORD = r"([A-Z]?[a-z]{1,15}|[A-Z]{1,15})\d{0,2}"
ORDINARY = re.compile(rf"{_WORD}([._]{_WORD})*|[\d.]{{1,12}}")
"""A name or a number that code may hold by chance, as when SORT_KEY is `timestamp`."""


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
    for secret, variable in _secrets().items():
        text = text.replace(secret, f"[{variable}]")
    return text


def redact_reply(text: str) -> str:
    """The same for a reply, whose code must stay as it was written. No prompt holds a key to be echoed."""
    for secret, variable in _secrets().items():
        if not ORDINARY.fullmatch(secret):
            text = text.replace(secret, f"[{variable}]")
    return text


def _secrets() -> dict[str, str]:
    """Each secret, and the variable that holds it."""
    named = {
        value.strip(): name for name, value in os.environ.items() if name.upper().endswith(SECRET_SUFFIXES)
    }
    return {secret: name for secret, name in named.items() if len(secret) >= SHORTEST_SECRET}
