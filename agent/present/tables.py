"""A run as plain tables for `assay.results`, printed by `python -m agent.present.tables HOME [RUN]`."""

import json
import sys
from pathlib import Path
from typing import Any

from agent.present import decision, summary
from agent.record.ledger import Ledger, open_run
from frozen.errors import ERROR_PREFIX, AssayError
from frozen.records.comparison import judged


def tables(ledger: Ledger) -> dict[str, Any]:
    members = ledger.portfolio.members if ledger.portfolio else {}
    added = ledger.added
    experiments = []
    for each in ledger.experiments:
        gain = each.result.against.get("control")
        experiments.append(
            {
                "number": each.number,
                "name": each.name,
                "hypothesis": each.notes.hypothesis,
                "parent": each.notes.parent,
                "change": each.change,
                "verdict": each.result.verdict,
                "primary": each.result.valid.get("primary"),
                **{key: getattr(gain, key, None) for key in ("gain", "low", "high", "p_gain")},
                "added": added.get(each.name),
                "weight": members[each.candidate].weight if each.candidate in members else 0,
                "candidate": each.candidate,
                "seconds": each.seconds,
                "tokens": each.tokens,
            }
        )

    final = json.loads((ledger.folder / "final.json").read_bytes()) if ledger.finish else None
    if final and ledger.decision:
        final["decision"] = ledger.decision.model_dump()
    return {
        "name": ledger.start.name,
        "folder": str(ledger.folder),
        "final": final,
        "experiments": experiments,
        "summary": [summary.headline(ledger), *summary.beside_headline(ledger), *decision.doubts(ledger)],
        "scores": {
            label: {"validation": judged(row.valid), "test": row.test and judged(row.test)}
            for label, row in summary.table(ledger)
        },
    }


if __name__ == "__main__":
    try:
        name = sys.argv[2] if len(sys.argv) > 2 else None
        print(json.dumps(tables(open_run(Path(sys.argv[1]), name))))
    except (AssayError, OSError) as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
