"""What a result tells its reader to do, and to doubt."""

import shlex

from agent.present import summary
from agent.record.ledger import Ledger
from frozen.records.decision import suspects_of

TITLES = {"test": "Test it online", "hold": "Hold", "check": "Check first", "unknown": "Not scored"}


def commands(ledger: Ledger) -> list[tuple[str, str]]:
    """Return the purpose and the text of each command that the reader may type next in the workspace."""
    name, found = shlex.quote(ledger.start.name), []
    if ledger.finish:
        purpose = "Export the portfolio for serving"
        if suspects_of(ledger.finish.final, ledger.start.manifest):
            purpose = "Export it, once the spec trusts its suspects"
        elif ledger.decision and ledger.decision.advice != "test":
            purpose = "Export it, against this advice"
        found += [
            (purpose, f"assay export {name} -o model"),
            ("Score a file of new rows", f"assay predict new_rows.csv -o scores.csv --name {name}"),
        ]
    if ledger.finish and ledger.finish.final.look:
        found.append(("Print a table for a paper", f"assay table {name}"))
    if ledger.finish and not ledger.finish.final.look:
        found.append(("Look at the test window again", f"assay submit {name} --further-look"))
    if ledger.stop and not ledger.finish:
        found.append(("Take the one look at the test window", f"assay submit {name}"))
    if ledger.champion:
        found.append(
            (
                "Copy the best single model's code to edit it. That is not the tested portfolio",
                f"assay adopt {name}",
            )
        )
    return found


def doubts(ledger: Ledger) -> list[str]:
    """Return what could make the result wrong, each once. Advice on the spec is left to `on_the_spec`."""
    data, final = ledger.start.manifest, ledger.finish.final if ledger.finish else None
    reasons = ledger.decision.reasons if ledger.decision else []
    said_elsewhere = {*on_the_spec(ledger), *reasons}
    found = [each for each in summary.notices(ledger) if each not in said_elsewhere]
    if data.unverified:
        tables = " and ".join(data.unverified) + (" were" if data.unverified[1:] else " was")
        found.append(
            f"No one has said when {tables} taken. Facts from after the test began would flatter this "
            "model. Ask whoever exported the data, and give that day as `as_of` in the spec."
        )
    if data.simulated:
        found.append("The log is simulated, so this result says nothing about real users.")
    if not final:
        found += [notice for each in ledger.experiments for notice in each.result.notices]
    if final and final.look and final.look > 1:
        found.append(f"This is a further look, number {final.look}: this test window had been scored before.")
    if any(step.result.unconfined for step in ledger.steps):
        found.append("Blocks ran without a sandbox in this run, so they could have read the labels.")
    return list(dict.fromkeys(found + summary.exposure(ledger)))


def on_the_spec(ledger: Ledger) -> list[str]:
    """Return the data's notices that name no suspect, and withhold nothing."""
    data, final = ledger.start.manifest, ledger.finish.final if ledger.finish else None
    suspects = [repr(name) for name in suspects_of(final, data)]
    return [
        each for each in data.notices if each != data.withheld and not any(name in each for name in suspects)
    ]
