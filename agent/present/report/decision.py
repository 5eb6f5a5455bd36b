"""What the top of the report tells its reader to do."""

import shlex

from agent.present import summary
from agent.record.ledger import Ledger
from frozen.records.decision import suspects_of


def commands(ledger: Ledger) -> list[tuple[str, str]]:
    """Return the purpose and the text of each command that the reader may type next in the workspace."""
    name, found = shlex.quote(ledger.start.name), []
    if ledger.finish:
        has_suspects = suspects_of(ledger.finish.final, ledger.start.manifest)
        found += [
            (
                "Export it, once the spec trusts its suspects" if has_suspects else "Export it for serving",
                f"assay export {name} -o model",
            ),
            ("Score a file of new rows", f"assay predict new_rows.csv -o scores.csv --name {name}"),
        ]
    if ledger.finish and ledger.finish.final.look:
        found.append(("Print a table for a paper", f"assay table {name}"))
    if ledger.finish and not ledger.finish.final.look:
        found.append(("Look at the test window again", f"assay submit {name} --further-look"))
    if ledger.stop and not ledger.finish:
        found.append(("Take the one look at the test window", f"assay submit {name}"))
    if ledger.champion:
        found.append(("Adopt the champion's code as your blocks", f"assay adopt {name}"))
    return found


def notices(ledger: Ledger) -> list[str]:
    """Return every notice, each once: the data's, the result's and the run's."""
    final = ledger.finish.final if ledger.finish else None
    found = list(summary.notices(ledger))
    for table in ledger.start.manifest.unverified:  # Assay 0.1.0 gave these no notice
        if not any(notice.startswith(f"{table} is unverified") for notice in found):
            found.append(f"{table} is unverified: with no `as_of` date, it may know the future.")
    if not final:
        found += [notice for each in ledger.experiments for notice in each.result.notices]
    if final and final.look and final.look > 1:
        found.append(f"This is a further look, number {final.look}: this test window had been scored before.")
    if any(step.result.unconfined for step in ledger.steps):
        found.append("Blocks ran without a sandbox in this run, so they could have read the labels.")
    return list(dict.fromkeys(found + summary.exposure(ledger)))
