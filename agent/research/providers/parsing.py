"""From a model's text to a validated object, forgiving what models wrap around it."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)

OPENING = re.compile(r'\{\s*["}]')
THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
# The closing fence is indented like the opening one, and may be missing.
FENCED = re.compile(r"^( *)```[\w+-]*[ \r]*\n(.*?)(?:^\1```\s*$|```\s*\Z|\Z)", re.DOTALL | re.MULTILINE)
DECODER = json.JSONDecoder(strict=False)  # models put real newlines inside strings of code
FAULTS_SHOWN = 5


def parse(text: str, shape: type[M]) -> M:
    """The first JSON object in the text that fits the shape, or a ValueError that says what to fix."""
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
    """The code inside a Markdown fence. Bare code is returned as it is, even if a docstring holds one."""
    found = FENCED.search(code)
    if found is None or re.search(r"\"\"\"|'''", code[: found.start()]):
        return code
    return textwrap.dedent(found[2])


def _objects(text: str) -> Iterator[tuple[int, str | Exception]]:
    """Each outermost object's length with its strict JSON, or with the reason that it has none."""
    end = 0
    while opening := OPENING.search(text, end):
        start = opening.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            end = len(text) if error.msg.startswith("Unterminated") else error.pos
            yield end - start, error
        except RecursionError:
            end = len(text)
            yield end - start, ValueError("it is nested too deeply")
        else:
            yield end - start, json.dumps(value)


def _describe(error: ValidationError) -> str:
    faults = error.errors()[:FAULTS_SHOWN]
    return "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'object'}: {fault['msg']}" for fault in faults)
