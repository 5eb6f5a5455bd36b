"""Texts so plain that Python reads them as the freeze's SQL does, in less time than a query takes to start.

Each function returns None for any other text.
"""

import re
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from frozen.contracts import Array
from frozen.kit.codes import hashed

ISO_TIME = re.compile(r"20\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,3}0{0,3})?(Z|[-+]\d\d:\d\d)?", re.ASCII)
PLAIN_WORDS = re.compile(r"[A-Za-z0-9 ]*")


def iso_time(text: str, zone: str) -> int | None:
    """Return epoch milliseconds, unless the zone's clocks skip or repeat that time."""
    try:
        moment = datetime.fromisoformat(text) if ISO_TIME.fullmatch(text) else None
    except ValueError:
        return None
    if moment and not moment.tzinfo:
        moment = moment.replace(tzinfo=ZoneInfo(zone))
    if moment is None or moment.utcoffset() != moment.replace(fold=1).utcoffset():
        return None
    return round(moment.timestamp() * 1000)


@lru_cache(10_000)
def words(text: str) -> Array | None:
    if not PLAIN_WORDS.fullmatch(text):
        return None
    return np.array([hashed(word) for word in text.lower().split()], np.int64)
