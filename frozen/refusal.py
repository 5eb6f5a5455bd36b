"""The verdicts, and the way in which any gate refuses a candidate."""

from enum import StrEnum

from pydantic import BaseModel


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    PROMISING = "promising"
    INCONCLUSIVE = "inconclusive"
    WORSE = "worse"
    DROPPED = "dropped"
    NO_OP = "no-op"
    LEAK = "leak"
    INVALID = "invalid"


class Refusal(BaseModel):
    verdict: Verdict
    reason: str
    """For people and prompts. Code looks at the other fields."""
    retry: bool = False
    """A timeout or a memory kill: the same candidate may pass another time."""
    quarantined: bool = False
    """It gained more than is plausible, and waits for a person's audit."""


class Refused(Exception):
    """The candidate's fault, so a result and not a failure of the pipeline."""

    def __init__(self, verdict: Verdict, reason: str, retry: bool = False) -> None:
        super().__init__(verdict, reason, retry)
        self.traceback = ""
        """Of a crash. It may hold data, so it is shown to a person at the terminal and never kept."""
        self.refusal = Refusal(verdict=verdict, reason=reason, retry=retry)
