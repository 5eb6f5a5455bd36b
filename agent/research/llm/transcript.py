"""Every call to a language model, recorded so that none is paid for twice."""

import logging
import re
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path
from typing import Any

from agent.record.calls import Call, Reply, read_calls
from agent.record.text import one_line
from agent.research.providers import Provider
from agent.research.researcher import Exhausted
from frozen.errors import AssayError
from frozen.files import append_line

FIGURE = re.compile(r"[-+]?\d+\.\d+|(?<=score )-?\d+")
"""What another processor may round differently."""
BINS = re.compile(
    r'(?<=^Largest residuals: ).*|(?<=^Loss when a column is shuffled: ).*|(?<=": )score .*', re.MULTILINE
)
"""The analyst's figures by bin, whose edges move with the rounding and with Assay's version."""

log = logging.getLogger(__name__)


class Replay:
    """Answers from another run's transcript, in place of a provider."""

    def __init__(self, path: Path | None) -> None:
        if not (path and path.is_file()):
            raise AssayError("--provider replay needs --transcript, the transcript.jsonl of an earlier run")
        self.path = path
        self._calls = read_calls(path)

    def check(self) -> None:
        if not self._calls:
            raise AssayError("the transcript is empty")

    def reply(self, role: str, prompt: str, earlier: list[Call]) -> Reply:
        """Return the recorded reply to this prompt. `earlier` holds the calls that this run has made."""
        left = list(self._calls)
        for call in earlier:
            used = _find(call.prompt, left)
            left = [each for each in left if each is not used]

        found = _find(prompt, left)
        if found and found.prompt != prompt:
            difference = _difference(found, prompt)
            log.warning(f"Call {len(earlier) + 1} differs from the transcript in its figures. {difference}")
        if found:
            return found.reply
        if not left:
            raise Exhausted("the transcript has ended")

        nearest = next((call for call in left if call.role == role), left[0])
        raise AssayError(
            f"the prompt of call {len(earlier) + 1} ({role}) does not match any in the transcript, "
            f"so the data, the settings or Assay's version differ. {_difference(nearest, prompt)}"
        )


class Transcript:
    def __init__(self, path: Path, provider: Provider | Replay | None, position: int) -> None:
        """Open the transcript. The ledger accounts for `position` calls, and later ones are used again."""
        self.path = path
        self.provider = provider
        self.position = position
        self.calls = read_calls(path)
        self.before_call: Callable[[], None] = lambda: None

    @property
    def tokens(self) -> int:
        return sum(call.reply.tokens for call in self.calls[: self.position])

    def ask(self, prompt: str, schema: dict[str, Any]) -> Reply:
        prompt = _encodable(prompt)
        for at in range(self.position, len(self.calls)):
            if self.calls[at].prompt == prompt:
                self.position = at + 1
                return self.calls[at].reply

        if self.position < len(self.calls):
            difference = _difference(self.calls[self.position], prompt)
            log.warning(
                f"A recorded reply was to another prompt, so the provider is asked again. {difference}"
            )
            self.position = len(self.calls)

        self.before_call()
        call = Call(role=schema["title"], prompt=prompt, reply=self._new_reply(prompt, schema))
        append_line(self.path, call.model_dump_json())
        self.calls.append(call)
        self.position += 1
        return call.reply

    def _new_reply(self, prompt: str, schema: dict[str, Any]) -> Reply:
        assert self.provider
        if isinstance(self.provider, Replay):
            return self.provider.reply(schema["title"], prompt, self.calls)
        reply = self.provider.complete(prompt, schema)
        return Reply(**reply.model_dump(exclude={"text"}), text=_encodable(reply.text))


def _encodable(text: str) -> str:
    """Return the text with ? for each half of a surrogate pair, which JSON can hold and a file cannot."""
    return text.encode(errors="replace").decode()


def _find(prompt: str, calls: list[Call]) -> Call | None:
    """Return the first call with this prompt, or else with one that differs only in figures."""
    words = _without_figures(prompt)
    same = (call for call in calls if call.prompt == prompt)
    alike = (call for call in calls if _without_figures(call.prompt) == words)
    return next(same, None) or next(alike, None)


def _without_figures(prompt: str) -> str:
    return FIGURE.sub("#", BINS.sub("#", prompt))


def _difference(recorded: Call, prompt: str) -> str:
    pairs = zip_longest(recorded.prompt.splitlines(), prompt.splitlines(), fillvalue="")
    was, now = next(((was, now) for was, now in pairs if was != now), ("", ""))
    return f"The first line that differs was {one_line(was, 200)!r} and is now {one_line(now, 200)!r}."
