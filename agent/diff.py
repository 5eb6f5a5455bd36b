"""What changed between two candidates."""

import difflib
import json

from frozen.candidate import Candidate


def diff(before: Candidate, after: Candidate, context: int = 2) -> str:
    old, new = (
        {**c.blocks, "params": json.dumps(c.params, indent=0, sort_keys=True)} for c in (before, after)
    )
    lines = (
        line
        for name in new
        for line in difflib.unified_diff(
            old[name].splitlines(), new[name].splitlines(), name, name, n=context, lineterm=""
        )
    )
    return "\n".join(lines)
