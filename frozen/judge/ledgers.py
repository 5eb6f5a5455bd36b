"""What the judge must remember from the workspace's runs. Their ledgers outlast every cache.

The ledger's format belongs to the agent, so this reads only keys that every format has.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from frozen.files import read_lines


def is_quarantined(home: Path, digest: str, candidate: str) -> bool:
    """Whether a run on this data quarantined the candidate, and none has accepted it."""
    results = [
        line["result"]
        for manifest, lines in _runs(home)
        if manifest["digest"] == digest
        for line in lines
        if line.get("result", {}).get("candidate") == candidate
    ]
    return any(each["quarantined"] for each in results) and not any(each["valid"] for each in results)


def manifest_with(home: Path, test_key: str) -> dict[str, Any] | None:
    """Return the manifest of a run that had that test window, if any did."""
    return next((manifest for manifest, _ in _runs(home) if manifest["test_key"] == test_key), None)


def _runs(home: Path) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each readable ledger's manifest, and its later lines."""
    for file in sorted(home.glob("runs/*/ledger.jsonl")):
        try:
            start, *lines = map(json.loads, read_lines(file))
            yield start["manifest"], lines
        except (ValueError, KeyError):
            continue
