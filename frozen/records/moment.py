"""A day or a moment, as a spec and a manifest write it."""

import re
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator


def parse_moment(value: Any) -> date:
    """Return a date, or a datetime. Midnight with no zone is the date."""
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{9,10}", text):
            moment = datetime.fromtimestamp(int(text), UTC)
            return moment.date() if moment.time() == time() else moment
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not like 2024-06-09, 2024-06-09 14:00 or -7d") from None
    return moment.date() if moment.time() == time() and moment.tzinfo is None else moment


AS_TEXT = PlainSerializer(str, return_type=str, when_used="json")
Moment = Annotated[date, PlainValidator(parse_moment), AS_TEXT]
