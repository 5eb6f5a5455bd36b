"""The one retry policy. The SDKs' own are off: they differ, and give up before a server's delay ends."""

import logging
import textwrap
from collections.abc import Callable

from agent.providers.contract import Limits, Outage, Reply
from agent.providers.keys import redact

FIRST_DELAY = 2.0
LONGEST_DELAY = 300.0  # a server that asks for more is out of quota, not briefly busy

log = logging.getLogger(__name__)


class Transient(Exception):
    """A failure that another attempt may not meet. `delay` is what the server asked for, in seconds."""

    def __init__(self, reason: str, delay: float = 0.0) -> None:
        super().__init__(quotable(reason))
        self.delay = delay


def retry(attempt: Callable[[], Reply], limits: Limits) -> Reply:
    """Repeat after transient failures, waiting twice as long each time and never less than asked."""
    failures = 0
    while True:
        try:
            return attempt()
        except Transient as failure:
            failures += 1
            if failure.delay > LONGEST_DELAY:
                raise Outage(f"The provider asks for a wait of {failure.delay:.0f} s. {failure}") from None
            if failures == limits.attempts:
                raise Outage(f"The provider failed {failures} times in a row. {failure}") from None
            delay = max(failure.delay, FIRST_DELAY * 2 ** (failures - 1))
            log.warning("Trying the provider again in %.0f s. %s", delay, failure)
            limits.sleep(delay)


def quotable(text: str) -> str:
    """A provider's words on one short line. Keys go first, so that the cut cannot leave half of one."""
    return textwrap.shorten(redact(text), 500, placeholder=" ...")
