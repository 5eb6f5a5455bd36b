import pytest
from pydantic import BaseModel

from agent.research.providers import parse, unfence


class Edit(BaseModel):
    code: str
    size: int = 1


@pytest.mark.parametrize(
    "text",
    [
        '{"code": "a = {}\\n"}',
        '{"code": "a = {}\n"}',
        '```json\n{"code": "a = {}\\n"}\n```',
        'With {braces}, {} and {"lr": 1}:\n{"code": "a = {}\\n"}\nDone.',
        '<think>{"code": "draft"}</think>{"code": "a = {}\\n"}',
    ],
)
def test_json_is_found_in_fences_and_prose(text):
    assert parse(text, Edit) == Edit(code="a = {}\n")


@pytest.mark.parametrize("code", ["", '}{"code": "inner"}', "```\n", "<think>é</think>", "\\"])
def test_any_code_survives_the_wrapping(code):
    assert parse(f"Here:\n```json\n{Edit(code=code).model_dump_json()}\n```", Edit).code == code


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("I cannot.", "holds no JSON object"),
        ('{"code": "a = {}', "not valid JSON: Unterminated string"),
        ('{"code": "a",}', "not valid JSON: Expecting property name"),
        ('{} then {"code": "a", "size": "big"}', "schema. size: Input should be a valid integer"),
        ('{"reply": {"code": "a"}}', "code: Field required"),
        pytest.param('{"code": ' + "[" * 100_000, "nested too deeply", id="loop"),
        pytest.param('{"code": "a", "size": ' + "9" * 5000 + "}", "too large a number", id="digits"),
        ('{"code": "a", "size": NaN}', "holds NaN"),
        ('{"code": "\\ud800"}', "Invalid JSON"),
    ],
)
def test_a_malformed_reply_says_what_to_fix(text, message):
    with pytest.raises(ValueError, match=message) as raised:
        parse(text, Edit)
    assert len(str(raised.value)) < 200


@pytest.mark.parametrize(
    "code",
    ["a = 1\n", "```python\na = 1\n```", "Here:\n```\na = 1\n```\nDone.", "```py\na = 1\n", "```\na = 1```"],
)
def test_fences_are_removed_from_code(code):
    assert unfence(code).rstrip("\n") == "a = 1"


def test_a_fence_in_a_docstring_is_left_alone():
    code = 'def f():\n    """Use:\n    ```\n    f()\n    ```\n    """\n'
    assert unfence(code) == code
    assert unfence(f"```python\n{code}```") == code
