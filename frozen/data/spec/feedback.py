"""The spec's `feedback`: when each outcome becomes known."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, PlainSerializer, PlainValidator

from frozen.data.spec.cuts import parse_gap, write_gap


class Stamped(BaseModel, frozen=True):
    at: str
    """The column with the time at which the outcome arrived."""


Arrival = timedelta | Literal["daily"] | Stamped


def _parse_arrival(value: Any) -> Arrival:
    if isinstance(value, timedelta | Stamped):
        return value
    if isinstance(value, dict) and value.keys() == {"at"}:
        return Stamped(at=str(value["at"]))

    text = str(value).strip()
    if text.startswith("-"):
        raise ValueError(f"the delay {text} is negative, and no outcome is known before its row is shown")
    if text == "daily":
        return "daily"
    if text != "0" and not (text[:1].isdigit() and text[-1].isalpha()):
        raise ValueError(f"{text!r} is not a delay with a unit, such as 30s, nor `daily` or `{{at: COLUMN}}`")
    return parse_gap(text)


def _parse(value: Any) -> Arrival | dict[str, Arrival]:
    if not isinstance(value, dict):
        return _parse_arrival(value)
    if not value or (value.keys() == {"at"} and not str(value["at"])[:1].isdigit()):
        raise ValueError("name each outcome, as in `{clicked: 30s, bought: {at: bought_at}}`")
    return {str(outcome): _parse_arrival(arrival) for outcome, arrival in value.items()}


def _write(value: Arrival | dict[str, Arrival]) -> Any:
    if isinstance(value, dict):
        return {outcome: _write(arrival) for outcome, arrival in value.items()}
    if isinstance(value, Stamped):
        return {"at": value.at}
    return write_gap(value) if isinstance(value, timedelta) else value


FeedbackSpec = Annotated[Arrival | dict[str, Arrival], PlainValidator(_parse), PlainSerializer(_write)]
