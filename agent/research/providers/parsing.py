"""From a model's text to a validated object, forgiving what models wrap around it."""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)

OPENING = re.compile(r'\{\s*["}]')
THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
# The closing fence is indented like the opening one, and may be missing.
FENCED = re.compile(r"^( *)```[\w+-]*[ \r]*\n(.*?)(?:^\1```\s*$|```\s*\Z|\Z)", re.DOTALL | re.MULTILINE)
FAULTS_SHOWN = 5
FIRST_WINDOW = 256
LONGEST_TOKEN = len(r"\ud83d\ude00")
"""A fault this near the end of a window may be only a token that the window has cut."""
MOST_DIGITS = 300


def _integer(digits: str) -> int | float:
    """Return the integer, or infinity if no float holds it. Python's `int` refuses the longest."""
    return int(digits) if len(digits) <= MOST_DIGITS else math.inf


DECODER = json.JSONDecoder(strict=False, parse_int=_integer)  # models put real newlines in strings of code


def parse(text: str, shape: type[M]) -> M:
    """Return the text's first JSON object that fits the shape, or raise a ValueError that says why not."""
    faults = [(0, "The reply holds no JSON object. Answer with one JSON object and nothing else.")]
    for size, found in _objects(THINKING.sub("", text)):
        if isinstance(found, Exception):
            faults.append((size, f"The reply is not valid JSON: {found}."))
            continue
        try:
            return shape.model_validate_json(found)
        except ValidationError as error:
            faults.append((size, f"The JSON does not fit the schema. {_describe(error)}."))
    # The longest attempt is the answer; shorter ones are braces in the prose around it.
    raise ValueError(max(faults)[1])


def unfence(code: str) -> str:
    """Return the code inside a Markdown fence. Bare code stays as it is, even if a docstring holds one."""
    found = FENCED.search(code)
    if found is None or re.search(r"\"\"\"|'''", code[: found.start()]):
        return code
    return textwrap.dedent(found[2])


def _objects(text: str) -> Iterator[tuple[int, str | Exception]]:
    """Yield each outermost object's length with its strict JSON, or with the reason that it has none."""
    end = 0
    while opening := OPENING.search(text, end):
        start = opening.start()
        found: str | Exception
        try:
            value, size = _decode(text, start)
            found = json.dumps(value, allow_nan=False)
        except json.JSONDecodeError as error:
            size = len(text) - start if _is_unterminated(error) else error.pos
            found = error
        except RecursionError:
            size = len(text) - start
            found = ValueError("it is nested too deeply")
        except ValueError:
            found = ValueError("it holds NaN, an infinity or too large a number")
        yield size, found
        end = start + size


def _decode(text: str, start: int) -> tuple[Any, int]:
    """Return the object that begins at `start`, and its length.

    A decoding error counts the lines before it, so many faults in one long text would take quadratic time.
    The decoder therefore gets a window, which doubles until the object or its fault lies inside.
    """
    width = FIRST_WINDOW
    while start + width < len(text):
        try:
            return DECODER.raw_decode(text[start : start + width])
        except json.JSONDecodeError as error:
            if not _is_unterminated(error) and error.pos < width - LONGEST_TOKEN:
                raise
        width *= 2
    return DECODER.raw_decode(text[start:])


def _is_unterminated(error: json.JSONDecodeError) -> bool:
    """Return whether a string runs to the end. The error's position is then where the string began."""
    return error.msg.startswith("Unterminated")


def _describe(error: ValidationError) -> str:
    faults = error.errors()[:FAULTS_SHOWN]
    return "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'object'}: {fault['msg']}" for fault in faults)
