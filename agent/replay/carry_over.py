"""What the judge must remember of runs that were made by an earlier Assay, or in another workspace."""

from pathlib import Path

from agent.record.ledger import readable_runs
from frozen.files import write_json
from frozen.judge.looks import seen_rows
from frozen.judge.quarantine import Quarantine


def carry_over(home: Path) -> None:
    """Give the judge each run's test window and quarantines, unless it has a record of its own."""
    runs = list(readable_runs(home))
    accepted = {
        (ledger.start.manifest.digest, step.result.candidate)
        for ledger in runs
        for step in ledger.steps
        if step.result.valid
    }
    for ledger in runs:
        manifest = ledger.start.manifest
        period = seen_rows.period_file(home, manifest.test_key)
        if not period.exists():
            write_json(period, seen_rows.ScoredWindow.of(manifest))

        quarantine = Quarantine(home, manifest.digest)
        for name in (step.result.candidate for step in ledger.steps if step.result.quarantined):
            if (manifest.digest, name) not in accepted and quarantine.mark_of(name) is None:
                quarantine.add(name)
