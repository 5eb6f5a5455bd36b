"""What the judge must remember of runs that were made by an earlier Assay, or in another workspace."""

from contextlib import suppress
from pathlib import Path

from agent.record.ledger import Ledger, readable_runs
from frozen import journal
from frozen.files import write_json
from frozen.judge.looks import looks, retests, seen_rows, tried
from frozen.judge.quarantine import Quarantine


def carry_over(home: Path) -> None:
    """Give the judge the looks that git has brought, and any run's test window and quarantines it lacks."""
    for log in (looks.LOOKS, retests.RETESTS, tried.TRIED):
        with suppress(OSError):  # one who may only read the workspace may still use it
            if journal.read(home, log):
                with journal.locked(home, log):
                    journal.share(home, log)

    runs = [ledger for ledger in readable_runs(home) if _has_plain_names(ledger)]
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


def _has_plain_names(ledger: Ledger) -> bool:
    """Return whether its hashes are safe as file names. A run folder may come from anyone."""
    manifest = ledger.start.manifest
    names = [manifest.digest, manifest.test_key, *(step.result.candidate for step in ledger.steps)]
    return all(name.isalnum() for name in names)
