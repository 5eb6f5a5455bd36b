"""What changed between two candidates."""

import difflib
import json

from frozen.candidate import Candidate


def diff(before: Candidate, after: Candidate, context: int = 2) -> str:
    """Return a unified diff of the blocks and the params."""
    old, new = _texts(before), _texts(after)
    lines: list[str] = []
    for name in new | old:
        old_lines, new_lines = old.get(name, "").splitlines(), new.get(name, "").splitlines()
        lines += difflib.unified_diff(old_lines, new_lines, name, name, n=context, lineterm="")
    return "\n".join(lines)


def _texts(candidate: Candidate) -> dict[str, str]:
    return candidate.blocks | {"params": json.dumps(candidate.params, indent=0, sort_keys=True)}
