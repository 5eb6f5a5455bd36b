"""Keys come from the environment, go only to their own host, and are removed from whatever comes back."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import AnyHttpUrl

from frozen.errors import AssayError

OTHER_KEY = "ASSAY_LLM_API_KEY"
"""The variable that holds the key of a server other than the provider's."""
OTHER_KEY_ADVICE = f"Check the key in {OTHER_KEY}: no other is sent to this server."
NO_KEY = "unused"  # both SDKs insist on one
SECRET_SUFFIXES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
# Local servers take placeholders such as "x" or "none"; hiding those would corrupt a reply's code.
SHORTEST_SECRET = 8
_WORD = r"([A-Z]?[a-z]{1,15}|[A-Z]{1,15})\d{0,2}"
ORDINARY = re.compile(rf"{_WORD}([._]{_WORD})*|[\d.]{{1,12}}")
"""A name or a number that code may hold by chance, as when SORT_KEY is `timestamp`."""


def read_key(variable: str) -> str | None:
    """Return the key in this variable, or None if it is not set."""
    key = os.environ.get(variable, "").strip()
    # The HTTP client would refuse such a header and quote it, escaped beyond `redact`'s reach.
    if not (key.isascii() and key.isprintable()):
        raise AssayError(f"{variable} holds a character that no key has. Copy the key again.")
    return key or None


def other_servers_key(base_url: str | None, own_hosts: str, url_variable: str) -> str | None:
    """Return the key for a server that must not get the provider's credentials, and None for one that may.

    `own_hosts` is a pattern for the provider's hosts, and `url_variable` is its SDK's way to name another.
    """
    named = os.environ.get(url_variable)
    address = base_url or named
    if not address or re.fullmatch(f"https://({own_hosts}):443", _origin(address)):
        return None
    if key := read_key(OTHER_KEY):
        return key
    is_named = named and _origin(named) == _origin(address)
    return None if is_named else NO_KEY


def _origin(address: str) -> str:
    """Return the scheme, the host and the port, or nothing if this is no HTTP address."""
    try:
        url = AnyHttpUrl(address)
    except ValueError:
        return ""
    return f"{url.scheme}://{url.host}:{url.port}"


@contextmanager
def without_variables(prefix: str) -> Iterator[None]:
    """Hide these variables from an SDK, which reads secrets that no argument can switch off."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def redact(text: str) -> str:
    """Replace each secret in the environment with its variable's name."""
    for secret, variable in _secrets().items():
        text = text.replace(secret, f"[{variable}]")
    return text


def redact_reply(text: str) -> str:
    """Redact a reply, but not a secret that looks like an ordinary name, which its code may hold."""
    for secret, variable in _secrets().items():
        if not ORDINARY.fullmatch(secret):
            text = text.replace(secret, f"[{variable}]")
    return text


def _secrets() -> dict[str, str]:
    """Return each secret in the environment, with the variable that holds it."""
    named = {
        value.strip(): name for name, value in os.environ.items() if name.upper().endswith(SECRET_SUFFIXES)
    }
    return {secret: name for secret, name in named.items() if len(secret) >= SHORTEST_SECRET}
