"""The judge's decision on a stored result."""

from agent.record.stored import Decision, Final, Manifest
from frozen.judge.decision import RIVALS, decide

__all__ = ["RIVALS", "decide_again", "decision_of", "suspects_of"]


def decision_of(final: Final, manifest: Manifest) -> Decision:
    """Return the stored decision or, for a result from before Assay 0.3.0, the one that it would get."""
    if final.decision:
        return final.decision
    return decide_again(final.model_copy(update={"suspects": suspects_of(final, manifest)}), manifest)


def decide_again(final: Final, manifest: Manifest) -> Decision:
    """Return the decision on a result that has changed since the judge saw it."""
    return Decision(**decide(final, manifest.ranking).model_dump())


def suspects_of(final: Final | None, manifest: Manifest) -> list[str]:
    """Return the headers of the suspect columns and clock, whether the audit or the judge found them."""
    headers = manifest.headers | {"time": manifest.time_column}
    audited = [headers.get(name, name) for name in manifest.suspects]
    judged = [*final.suspects, *final.without] if final else []
    return list(dict.fromkeys(judged + audited))
