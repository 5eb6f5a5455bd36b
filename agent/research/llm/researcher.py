"""Proposer, coder, critic and reflector. Whatever they answer, code checks it and decides."""

import dataclasses
import json
from typing import Any, TypeVar

from pydantic import BaseModel, JsonValue

from agent import library
from agent.library import adopt
from agent.record.diff import diff
from agent.record.events import Change, Experiment, RejectedBy, Rejection
from agent.record.ledger import Ledger
from agent.record.text import one_line
from agent.research.llm import observation, roles
from agent.research.llm.transcript import Transcript
from agent.research.providers import parse, unfence
from agent.research.researcher import Lead, Proposal, edit
from frozen.candidate import Candidate

Role = TypeVar("Role", bound=BaseModel)


class Unusable(Exception):
    """Two replies in a row could not be read."""


class LanguageModel:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript

    def propose(self, ledger: Ledger, lead: Lead) -> Proposal | Rejection:
        start = ledger.candidate(lead.parent.candidate if lead.parent else ledger.start.candidate)
        hypothesis = ""
        try:
            idea = self._ask(roles.Proposer, ledger=ledger, lead=lead, start=start)
            hypothesis = one_line(idea.hypothesis)
            if idea.action == "decline":
                return Rejection(
                    by=RejectedBy.DECLINED, hypothesis=hypothesis, reason=one_line(idea.plan, 400)
                )
            base, proposal = self._build(idea, ledger, lead, start)
            if proposal.candidate == start:
                return proposal  # the loop refuses it as a duplicate, without paying a critic
            changes = diff(base, proposal.candidate, context=1)
            review = self._ask(roles.Critic, proposal=proposal, idea=idea, diff=changes)
        except Unusable as error:
            return Rejection(by=RejectedBy.UNUSABLE_REPLY, hypothesis=hypothesis, reason=str(error))
        except ValueError as error:
            return Rejection(
                by=RejectedBy.OUT_OF_BOUNDS, hypothesis=hypothesis, reason=one_line(str(error), 400)
            )
        if review.prediction_follows and review.diff_matches:
            return proposal
        return Rejection(by=RejectedBy.CRITIC, hypothesis=hypothesis, reason=one_line(review.reason, 400))

    def repair(self, ledger: Ledger, failed: Proposal, reason: str) -> Proposal | Rejection:
        try:
            fix = self._ask(roles.Reflector, ledger=ledger, failed=failed, reason=reason)
            if fix.action == "repair":
                candidate = edit(failed.candidate, _sources(fix.blocks), _params(fix.params))
                change = Change.NEW_CODE if fix.blocks else failed.change
                return dataclasses.replace(failed, candidate=candidate, change=change)
            why = fix.diagnosis
        except (Unusable, ValueError) as error:
            why = str(error)
        return Rejection(by=RejectedBy.ABANDONED, hypothesis=failed.hypothesis, reason=one_line(why, 400))

    def reflect(self, experiment: Experiment) -> str:
        try:
            return one_line(self._ask(roles.Lesson, experiment=experiment).lesson, 240)
        except Unusable:
            return ""

    def _build(
        self, idea: roles.Proposer, ledger: Ledger, lead: Lead, start: Candidate
    ) -> tuple[Candidate, Proposal]:
        """The candidate that the change is made to, and the proposal. Raises ValueError on a bad idea."""
        slices = observation.slice_names(lead.parent)
        if idea.slice not in slices:
            raise ValueError(f"slice must be one of {json.dumps(slices)}")
        if idea.library_model and idea.library_model not in library.MODELS:
            raise ValueError(f"library_model must be empty or one of {', '.join(library.MODELS)}")

        base = adopt(idea.library_model) if idea.library_model else start
        rewrite = [name.removesuffix(".py") for name in idea.rewrite]
        edit(base, dict.fromkeys(rewrite, ""), {})  # refuse before paying a coder
        candidate = edit(base, {}, _params(idea.params))
        change = Change.LIBRARY_MODEL if idea.library_model else Change.PARAMETERS
        if rewrite:
            code = self._ask(roles.Coder, ledger=ledger, idea=idea, candidate=candidate, rewrite=rewrite)
            candidate = edit(candidate, _sources(code.blocks), {})
            change = Change.NEW_CODE

        return base, Proposal(
            candidate,
            lead.parent,
            change,
            hypothesis=_note(idea.hypothesis, 160),
            mechanism=_note(idea.mechanism, 400),
            prediction=f"{idea.metric} on {idea.slice} {idea.direction} by {min(abs(idea.size), 1):.4f}",
            bottleneck=_note(idea.bottleneck, 400),
        )

    def _ask(self, role: type[Role], **facts: Any) -> Role:
        prompt, problem = observation.render(role.__name__.lower(), **facts), ""
        for _ in range(2):
            again = f"\n\nYour last reply could not be used: {problem}" if problem else ""
            reply = self.transcript.ask(prompt + again, role.model_json_schema())
            if reply.problem:
                problem = reply.problem
                continue
            try:
                return parse(reply.text, role)
            except ValueError as error:
                problem = str(error)
        raise Unusable(one_line(problem, 300))


def _note(text: str, length: int) -> str:
    """Notes go into params.yaml, where DVC would expand ${...}."""
    return one_line(text, length).replace("${", "$ {")


def _sources(blocks: list[roles.Block]) -> dict[str, str]:
    # Universal newlines, because that is how the stages will read the file back and hash it.
    texts = {block.name.removesuffix(".py"): unfence(block.source).lstrip("\ufeff") for block in blocks}
    return {name: text.replace("\r\n", "\n").replace("\r", "\n") for name, text in texts.items()}


def _params(text: str) -> dict[str, JsonValue]:
    try:
        params = json.loads(text.strip() or "{}")
        json.dumps(params, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        params = None
    if not isinstance(params, dict):
        raise ValueError('params must be the text of a JSON object, such as {"depth": 3}, or empty')
    return params
