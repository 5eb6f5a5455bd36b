"""Proposer, coder, critic and reflector. Whatever they answer, code checks it and decides."""

import dataclasses
import json
from collections.abc import Callable
from typing import Any, TypeVar

from agent.record.diff import diff
from agent.record.events import Asked, Change, Experiment, RejectedBy, Rejection
from agent.record.ledger import Ledger
from agent.record.text import one_line
from agent.research.analysis.analyst import Analyst
from agent.research.llm import changes, observation, roles
from agent.research.llm.transcript import Transcript
from agent.research.providers import Outage, parse
from agent.research.researcher import Lead, Proposal, edit
from frozen.candidate import Candidate

R = TypeVar("R", bound=roles.RoleReply)

MAX_QUESTIONS = 6
SAME_CODE = "same"
MAX_TRIAL_REPAIRS = 2
MAX_UNUSABLE = 3
"""After so many proposals in a row with no usable reply, the fault is taken to be the provider's."""


class Unusable(Exception):
    """Two replies in a row could not be used."""


class Dropped(Exception):
    def __init__(self, by: RejectedBy, reason: str) -> None:
        super().__init__(reason)
        self.by = by


class LanguageModel:
    def __init__(self, transcript: Transcript, analyst: Analyst) -> None:
        self.transcript = transcript
        self.analyst = analyst
        self._unusable: list[str] = []
        """The faults of the latest proposals. A resumed run starts with none, and so tries again."""

    def propose(self, ledger: Ledger, lead: Lead) -> Proposal | Rejection:
        if len(self._unusable) >= MAX_UNUSABLE:
            raise Outage(
                f"{MAX_UNUSABLE} proposals in a row had no usable reply. "
                f"The last fault: {self._unusable[-1]} "
                f"The replies are in {self.transcript.path}, and the test window is still sealed. "
                "Mend the provider's settings, and repeat the command to resume."
            )

        idea, asked, lessons = None, list[Asked](), dict[str, str]()
        try:
            idea = self._idea(ledger, lead, asked, lessons)
            proposal = self._build(idea, ledger, lead)
            self._unusable = []
            return dataclasses.replace(proposal, asked=tuple(asked), lessons=lessons)
        except Unusable as error:
            by, reason = RejectedBy.UNUSABLE_REPLY, str(error)
        except Dropped as error:
            by, reason = error.by, str(error)
        except ValueError as error:
            by, reason = RejectedBy.OUT_OF_BOUNDS, str(error)

        self._unusable = [*self._unusable, reason] if by is RejectedBy.UNUSABLE_REPLY else []
        hypothesis = one_line(idea.hypothesis) if idea else ""
        return Rejection(
            by=by, hypothesis=hypothesis, reason=one_line(reason, 400), asked=asked, lessons=lessons
        )

    def repair(self, ledger: Ledger, failed: Proposal, reason: str) -> Proposal | Rejection:
        try:
            return self._repaired_until_admitted(ledger, self._repaired(ledger, failed, reason))
        except (Unusable, Dropped) as error:
            why = one_line(str(error), 400)
            return Rejection(by=RejectedBy.ABANDONED, hypothesis=failed.hypothesis, reason=why)

    def _idea(
        self, ledger: Ledger, lead: Lead, asked: list[Asked], lessons: dict[str, str]
    ) -> roles.Proposer:
        """Return the proposer's idea, after at most one round of questions. Add those, and its lesson."""
        start, latest = _candidate_of(lead.parent, ledger), observation.awaiting_a_lesson(ledger)
        facts = {"ledger": ledger, "lead": lead, "start": start, "seen": self.analyst.overview(start)}

        def ask(check: Callable[[roles.Proposer], None], has_asked: bool) -> roles.Proposer:
            idea = self._ask(
                roles.Proposer, check, asked=asked, has_asked=has_asked, may_ask=MAX_QUESTIONS, **facts
            )
            if latest and idea.lesson.strip():
                lessons.setdefault(latest.name, one_line(idea.lesson, 200))
            return idea

        idea = ask(_check_idea, has_asked=False)
        if idea.action != "ask":
            return idea

        answers = {
            question: self.analyst.answer(question, start) for question in idea.questions[:MAX_QUESTIONS]
        }
        if idea.expressions or idea.code.strip():
            answers[observation.DRAFT] = self._tried(idea, start, ledger)
        asked += [
            Asked(question=one_line(key, 400), answer=one_line(text, 1200)) for key, text in answers.items()
        ]

        decided = ask(_check_decision, has_asked=True)
        return (
            decided.model_copy(update={"code": idea.code}) if decided.code.strip() == SAME_CODE else decided
        )

    def _tried(self, idea: roles.Proposer, start: Candidate, ledger: Ledger) -> str:
        try:
            draft = changes.with_features(start, idea.code, ledger, alone=True) if idea.code.strip() else None
        except ValueError as error:
            return f"no answer: {error}"
        return self.analyst.try_out(idea.expressions[: changes.MAX_FORMULAS], draft, start)

    def _build(self, idea: roles.Proposer, ledger: Ledger, lead: Lead) -> Proposal:
        if idea.action == "decline":
            raise Dropped(RejectedBy.DECLINED, idea.plan)
        slices = observation.slice_names(lead.parent)
        if idea.slice not in slices:
            raise ValueError(f"slice must be one of {json.dumps(slices)}")

        start = _candidate_of(lead.parent, ledger)
        base, change = changes.without_rewrite(idea, start, ledger, self.analyst.schema)
        proposal = Proposal(
            self._coded(idea, base, ledger) if idea.rewrite else base,
            lead.parent,
            Change.NEW_CODE if idea.rewrite else change,
            hypothesis=_note(idea.hypothesis, 160),
            mechanism=_note(idea.mechanism, 400),
            prediction=f"{idea.metric} on {idea.slice} {idea.direction} by {min(abs(idea.size), 1):.4f}",
            bottleneck=_note(idea.bottleneck, 400),
        )
        if proposal.candidate.essence == start.essence:
            return proposal  # the loop refuses it as a duplicate

        proposal = self._repaired_until_admitted(ledger, proposal)
        if idea.rewrite:  # only there has someone other than the proposer made the change
            is_on_the_parent = not (idea.library_model or idea.model_from or idea.features_from)
            before = start if is_on_the_parent else Candidate(blocks=base.blocks, params=start.params)
            review = self._ask(
                roles.Critic, proposal=proposal, diff=diff(before, proposal.candidate, context=1)
            )
            if not (review.prediction_follows and review.diff_matches):
                raise Dropped(RejectedBy.CRITIC, review.reason)
        return proposal

    def _coded(self, idea: roles.Proposer, base: Candidate, ledger: Ledger) -> Candidate:
        shown = [changes.block_name(name) for name in idea.rewrite]
        edit(base, dict.fromkeys(shown, ""), {})  # refuse before paying a coder
        facts = {"ledger": ledger, "idea": idea, "candidate": base, "shown": shown}
        code = self._ask(roles.Coder, lambda reply: changes.with_code(base, reply), **facts)
        return changes.with_code(base, code)

    def _repaired_until_admitted(self, ledger: Ledger, proposal: Proposal) -> Proposal:
        """Return the proposal once it passes the gates on a sample, which costs no experiment."""
        control = _candidate_of(proposal.parent, ledger)
        for repairs_left in range(MAX_TRIAL_REPAIRS, -1, -1):
            refusal = self.analyst.refusal(proposal.candidate, control)
            if refusal is None:
                break
            if not repairs_left:
                raise Dropped(RejectedBy.FAILED_TRIAL, refusal.reason)
            printed = "" if refusal.retry else self.analyst.printed(proposal.candidate)
            proposal = self._repaired(ledger, proposal, refusal.reason, printed)
        return proposal

    def _repaired(self, ledger: Ledger, failed: Proposal, reason: str, printed: str = "") -> Proposal:
        def apply(fix: roles.Reflector) -> Candidate:
            return edit(changes.with_code(failed.candidate, fix), {}, changes.params(fix.params))

        shown = observation.blocks_to_blame(failed.candidate, _candidate_of(failed.parent, ledger), reason)
        fix = self._ask(
            roles.Reflector, apply, ledger=ledger, failed=failed, reason=reason, printed=printed, shown=shown
        )
        if fix.action == "abandon":
            raise Dropped(RejectedBy.ABANDONED, fix.diagnosis)
        change = Change.NEW_CODE if fix.blocks or fix.patches else failed.change
        return dataclasses.replace(failed, candidate=apply(fix), change=change)

    def _ask(self, role: type[R], check: Callable[[R], object] = lambda _: None, **facts: Any) -> R:
        """Return a reply that fits the role, and for which `check` raises no ValueError."""
        schema = role.model_json_schema()
        prompt, problem = observation.render(schema["title"].lower(), **facts), ""
        for _ in range(2):
            again = f"\n\nYour last reply could not be used: {problem}" if problem else ""
            reply = self.transcript.ask(prompt + again, schema)
            if reply.problem:
                problem = reply.problem
                continue
            try:
                answer = parse(reply.text, role)
                check(answer)
                return answer
            except ValueError as error:
                problem = one_line(str(error), 1000)
        raise Unusable(one_line(problem, 300))


def _candidate_of(experiment: Experiment | None, ledger: Ledger) -> Candidate:
    return ledger.candidate(experiment.candidate if experiment else ledger.start.candidate)


def _check_idea(idea: roles.Proposer) -> None:
    if idea.action == "change" and not idea.hypothesis.strip():
        raise ValueError("A change needs a hypothesis.")


def _check_decision(idea: roles.Proposer) -> None:
    if idea.action == "ask":
        raise ValueError('Your questions have been answered, so action must now be "change" or "decline".')
    _check_idea(idea)


def _note(text: str, length: int) -> str:
    """Return the text on one line, fit for params.yaml, where DVC would expand ${...}."""
    return one_line(text, length).replace("${", "$ {")
