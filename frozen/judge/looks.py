"""The workspace's log of looks at a test window. A look is written before anything is scored."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from frozen.errors import AssayError
from frozen.files import append_line, read_lines

LOOKS = Path("runs/looks.jsonl")


class Look(BaseModel):
    test: str
    submission: str
    beside: list[str]
    """The members of the reference that was scored with it."""
    number: int
    when: datetime


def register(
    home: Path, test: str, submission: str, further_look: bool, beside: Sequence[str] = ()
) -> Look | None:
    """This submission's look at these test rows, old or new. None if it may not be scored."""
    (home / LOOKS).parent.mkdir(exist_ok=True)
    with FileLock(home / LOOKS.with_suffix(".lock")):
        earlier = [look for look in _read(home) if look.test == test]
        for look in earlier:
            if look.submission == submission:
                return look
        if earlier and not further_look:
            return None

        look = Look(
            test=test,
            submission=submission,
            beside=[*beside],
            number=len(earlier) + 1,
            when=datetime.now(UTC),
        )
        append_line(home / LOOKS, look.model_dump_json())
        return look


def _read(home: Path) -> list[Look]:
    try:
        return [Look.model_validate_json(line) for line in read_lines(home / LOOKS)]
    except ValidationError:
        raise AssayError(f"{LOOKS} is damaged, so the test window stays sealed") from None
