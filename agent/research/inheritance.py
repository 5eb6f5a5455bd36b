"""What a run on newer data takes from an earlier one: its portfolio, its findings and its lessons."""

from contextlib import suppress

from agent.record.events import Heirloom, Hint, Inheritance
from agent.record.ledger import Ledger
from agent.research.researcher import edit
from frozen.candidate import Candidate
from frozen.contracts import Schema
from frozen.errors import AssayError
from frozen.refusal import Verdict

MAX_FINDINGS = 10
MAX_LESSONS = 12


def inherit(earlier: Ledger, ours: Ledger, schema: Schema) -> Inheritance:
    """Return the earlier run's candidates and failed moves, and save the candidates in our run folder."""
    if not earlier.portfolio:
        raise AssayError(f"the run {earlier.start.name} has no portfolio to start from")
    by_candidate = {each.candidate: each for each in earlier.experiments}

    found = []
    for name in earlier.portfolio.members:
        experiment = by_candidate.get(name)
        hypothesis = experiment.notes.hypothesis if experiment else "A library model"
        found.append((earlier.candidate(name), hypothesis, experiment.move if experiment else ""))
    with_findings = _with_findings(earlier, [candidate for candidate, _, _ in found], schema)
    found[1:1] = [(each, "The earlier run's findings still hold", "") for each in with_findings]

    for candidate, _, _ in found:
        candidate.save(ours.shelf)
    lost = [each for each in earlier.experiments if each.result.verdict in (Verdict.WORSE, Verdict.DROPPED)]
    return Inheritance(
        run=earlier.start.name,
        candidates=[
            Heirloom(candidate=each.hash, hypothesis=words, move=move) for each, words, move in found
        ],
        failed_moves=[
            each.move for each in lost if each.move and each.candidate not in earlier.portfolio.members
        ],
        has_shared_values=earlier.has_shared_values,
        model_written=sorted(earlier.model_written),
    )


def lessons(earlier: Ledger) -> list[Hint]:
    """Return the earlier run's experiments as hints for a language model, with their gains."""
    drawn = earlier.lessons
    return [
        Hint(
            same_data=True,
            hypothesis=each.notes.hypothesis,
            verdict=each.result.verdict,
            gain=each.result.against["control"].gain,
            lesson=drawn.get(each.name, ""),
        )
        for each in earlier.experiments
        if each.result.valid
    ][-MAX_LESSONS:]


def _with_findings(earlier: Ledger, members: list[Candidate], schema: Schema) -> list[Candidate]:
    """Return the heaviest member that takes formulas, given the findings, in case a new scan misses one."""
    from frozen.kit.grammar import Expression, formula  # the kit is slow to import

    formulas = []
    for finding in earlier.finish.final.findings[:MAX_FINDINGS] if earlier.finish else []:
        with suppress(ValueError):  # a column may have left the spec
            written = formula.write(Expression.from_json(finding.expression))
            formula.parse(written, schema)
            if finding.gain > 0:
                formulas.append(written)

    able = [each for each in members if 'ctx.param("expressions"' in each.blocks["build_features"]]
    if not (formulas and able):
        return []
    together = [*able[0].listed("expressions"), *formulas]
    changed = edit(able[0], {}, {"expressions": [*dict.fromkeys(together[-2 * MAX_FINDINGS :])]})
    return [changed] if changed not in members else []
