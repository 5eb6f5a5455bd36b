"""What the top of the report tells its reader to do."""

import shlex

from agent.present import summary
from agent.record.ledger import Ledger
from agent.record.stored import Final


def advice(ledger: Ledger) -> str:
    """Empty unless the test window has had its look."""
    final = ledger.finish.final if ledger.finish else None
    if not (final and final.look):
        return ""
    if final.without or ledger.start.manifest.suspects:
        return "Do not ship this model until you have checked the suspects that the notices name."
    if _harms_a_guardrail(final, ledger):
        return "This model clearly harms a guardrail. Weigh that against its gain before you ship it."

    leads = [(rival, gain.low, gain.high) for rival, gain in final.gains.items() if rival in summary.RIVALS]
    leads += [(rival, lift.low, lift.high) for rival, lift in final.lift.items()]
    better = [summary.RIVALS[rival] for rival, _, high in leads if high < 0]
    level = [summary.RIVALS[rival] for rival, low, _ in leads if low <= 0]
    if better:
        return f"Do not ship this model: {better[0]} is better."
    if level:
        return f"The test does not show that this model is better than {' or '.join(dict.fromkeys(level))}."
    if notices(ledger):
        return "This model is worth an online test, unless a notice below puts its gain in doubt."
    return "The gain held on days that the search never saw, so this model is worth an online test."


def commands(ledger: Ledger) -> list[tuple[str, str]]:
    """What each does, and the command, to be typed in the workspace."""
    name, found = shlex.quote(ledger.start.name), []
    if ledger.finish:
        found += [
            ("Export it for serving", f"assay export {name} -o model"),
            ("Score a file of new rows", f"assay predict new_rows.csv -o scores.csv --name {name}"),
        ]
    if ledger.finish and not ledger.finish.final.look:
        found.append(("Look at the test window again", f"assay submit {name} --further-look"))
    if ledger.stop and not ledger.finish:
        found.append(("Take the one look at the test window", f"assay submit {name}"))
    if ledger.champion:
        adopt = f"assay restore {name} && dvc exp apply {shlex.quote(ledger.champion.name)}"
        found.append(("Adopt the champion's code as your blocks", adopt))
    return found


def notices(ledger: Ledger) -> list[str]:
    """Every doubt that the result rests on, each once: the data's, the result's and the run's."""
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


def _harms_a_guardrail(final: Final, ledger: Ledger) -> bool:
    ranking = ledger.start.manifest.ranking
    rails = ranking.guardrails if ranking else {}
    return any(
        change.high < 0 if rails[name].direction == "up" else change.low > 0
        for name, change in final.guardrails.items()
    )
