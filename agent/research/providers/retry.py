"""The one retry policy. The SDKs' own are off: they differ, and give up before a server's delay ends."""

import logging
from collections.abc import Callable

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from agent.record.calls import Reply
from agent.research.providers.contract import CallLimits, Outage, encodable
from agent.research.providers.keys import redact

FIRST_DELAY = 2.0
LONGEST_DELAY = 300.0  # a server that asks for more is out of quota, not briefly busy
LONGEST_QUOTE = 500

log = logging.getLogger(__name__)


class Transient(Exception):
    """A failure that is worth another attempt. `delay` is what the server asked for, in seconds."""

    def __init__(self, reason: str, delay: float = 0.0) -> None:
        super().__init__(safe_excerpt(reason))
        self.delay = delay


def retry(attempt: Callable[[], Reply], limits: CallLimits) -> Reply:
    """Repeat after transient failures, waiting twice as long each time and never less than asked."""
    retrying = Retrying(
        retry=retry_if_exception(_worth_waiting_for),
        stop=stop_after_attempt(limits.attempts),
        wait=_delay,
        sleep=limits.sleep,
        before_sleep=_warn,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except Transient as failure:
        if failure.delay > LONGEST_DELAY:
            raise Outage(f"The provider asks to wait {failure.delay:.0f} s or more. {failure}") from None
        raise Outage(f"The provider failed {limits.attempts} times in a row. {failure}") from None


def _worth_waiting_for(error: BaseException) -> bool:
    return isinstance(error, Transient) and error.delay <= LONGEST_DELAY


def _delay(state: RetryCallState) -> float:
    return max(_failure(state).delay, wait_exponential(FIRST_DELAY)(state))


def _warn(state: RetryCallState) -> None:
    log.warning("Trying the provider again in %.0f s. %s", state.upcoming_sleep, _failure(state))


def _failure(state: RetryCallState) -> Transient:
    failure = state.outcome.exception() if state.outcome else None
    assert isinstance(failure, Transient)
    return failure


def safe_excerpt(text: str) -> str:
    """Return the text as one short line. Keys are redacted first, so that the cut leaves no half of one."""
    line = " ".join(encodable(redact(text)).split())
    return line if len(line) <= LONGEST_QUOTE else f"{line[:LONGEST_QUOTE]} ..."
