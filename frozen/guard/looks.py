"""The workspace's log of looks at a test window. A look is written before anything is scored."""

import json
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from frozen.files import append_line, read_lines

LOOKS = Path("runs/looks.jsonl")


def register(home: Path, test_key: str, submission: str, further_look: bool) -> int | None:
    """Which look at these test rows this submission is, from 1. None if it may not be scored."""
    (home / LOOKS).parent.mkdir(exist_ok=True)
    with FileLock(home / LOOKS.with_suffix(".lock")):
        entries = [json.loads(line) for line in read_lines(home / LOOKS)]
        earlier = [entry["submission"] for entry in entries if entry["test"] == test_key]
        if submission in earlier:
            return earlier.index(submission) + 1
        if earlier and not further_look:
            return None
        when = datetime.now(UTC).isoformat(timespec="seconds")
        append_line(home / LOOKS, json.dumps({"test": test_key, "submission": submission, "when": when}))
        return len(earlier) + 1
