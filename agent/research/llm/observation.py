"""What a prompt may draw on: the ledger's aggregates, the code and the analyst's answers."""

import ast
import inspect
import json
import re
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agent import library
from agent.record.events import Asked, Experiment, Rejection
from agent.record.ledger import Ledger
from agent.record.text import one_line
from frozen import contracts, kit
from frozen.candidate import Candidate
from frozen.guard.static import IMPORTS
from frozen.kit.grammar import OPERATORS
from frozen.kit.grammar.formula import takes
from frozen.paths import CODE
from frozen.records.comparison import judged
from frozen.records.judgement import Slice

RECENT, RECENT_ANSWERS = 10, 8
WEAKEST_SLICES = 2
DRAFT = "your formulas and code"
SUGAR = ("column", "constant", "plus", "minus", "product", "ratio", "above")
"""The operators that a formula writes with a sign."""


def render(role: str, **facts: Any) -> str:
    return _templates().get_template(f"{role}.j2").render(**facts)


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(CODE / "agent/research/llm/prompts")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"data": _data, "signed": "{:+.4f}".format, "fixed": "{:.4f}".format}
    helpers = (columns, weakest_slices, memory, refusals, earlier_answers, awaiting_a_lesson, judged)
    code_helpers = (outline, knobs, kit_outline, grammar, library.methods_in)
    templates.globals |= {helper.__name__: helper for helper in (*helpers, *code_helpers)}
    templates.globals |= {"library": list(library.MODELS), "imports": IMPORTS, "contract": contracts.__doc__}
    return templates


def columns(ledger: Ledger) -> dict[str, str]:
    data = ledger.start.manifest
    kinds = {"user": "id", "item": "id", **{c.name: f"{c.source} {c.kind}" for c in data.columns}}
    for name, profile in data.profile.columns.items():
        if name in kinds:
            gaps = f", {profile.missing:.0%} missing" if profile.missing >= 0.01 else ""
            kinds[name] += f", {profile.distinct} values{gaps}"
    return kinds


def slice_names(parent: Experiment | None) -> list[str]:
    return ["all", *(parent.result.slices if parent else [])]


def weakest_slices(parent: Experiment) -> dict[str, Slice]:
    """Return the slices that lie furthest below a perfect ranking."""
    slices = sorted(parent.result.slices.items(), key=lambda named: named[1].primary - named[1].oracle)
    return dict(slices[:WEAKEST_SLICES])


def earlier_answers(ledger: Ledger) -> list[Asked]:
    """Return the latest questions, with the first sentence of each answer."""
    steps = [event for event in ledger.events if isinstance(event, Experiment | Rejection)]
    asked = (each for step in steps for each in step.asked if each.question != DRAFT)
    answers = {each.question: each.answer.split(". ")[0][:160] for each in asked}
    return [Asked(question=question, answer=answer) for question, answer in answers.items()][-RECENT_ANSWERS:]


def memory(ledger: Ledger) -> list[dict[str, Any]]:
    """Return the recent experiments, the champion and the members, each with its standing and its lesson."""
    lessons, numbers = ledger.lessons, {each.name: f"no. {each.number}" for each in ledger.experiments}
    members = ledger.portfolio.members if ledger.portfolio else {}

    rows = []
    for experiment in ledger.experiments:
        standing = ["champion"] if experiment is ledger.champion else []
        if experiment.candidate in members:
            standing.append(f"portfolio weight {members[experiment.candidate].weight:.2f}")
        if standing or experiment.number > len(ledger.experiments) - RECENT:
            lesson, parent = lessons.get(experiment.name), numbers.get(experiment.notes.parent, "the FM")
            rows.append(
                {
                    "experiment": experiment,
                    "parent": parent,
                    "standing": ", ".join(standing),
                    "lesson": lesson,
                }
            )
    return rows


def awaiting_a_lesson(ledger: Ledger) -> Experiment | None:
    """Return the model's latest scored experiment, unless it has drawn a lesson from it."""
    own = [each for each in ledger.experiments if each.is_a_language_models and each.result.valid]
    return own[-1] if own and own[-1].name not in ledger.lessons else None


def refusals(ledger: Ledger) -> list[Rejection]:
    return ledger.all(Rejection)[-3:]


def outline(source: str) -> str:
    """Return a module's docstring on one line."""
    try:
        return one_line(ast.get_docstring(ast.parse(source)) or "", 300)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""


def blocks_to_blame(failed: Candidate, parent: Candidate, reason: str) -> list[str]:
    """Return the blocks that are new or that the failure names. With neither, all of them."""
    blamed = [
        name
        for name, text in failed.blocks.items()
        if text != parent.blocks.get(name) or f"{name}.py" in reason
    ]
    return blamed or list(failed.blocks)


def params_read(*sources: str) -> dict[str, str]:
    """Return each param that the blocks read, and the text of its default."""
    return dict(re.findall(r"""ctx\.param\(["'](\w+)["'], ([^()\n]*)""", "\n".join(sources)))


def grammar(ledger: Ledger) -> str:
    """Return the operators that this log has columns for, grouped by the arguments that they take."""
    data = ledger.start.manifest
    has = {"vector": any(each.kind == "vector" for each in data.columns), "outcome": bool(data.outcomes)}
    by_arguments: dict[str, list[str]] = {}
    for name in OPERATORS:
        wanted = {argument: kind for argument, kind in takes(name).items() if argument != "zone"}
        order_matters = list(wanted.values()).count("number") > 2
        kinds = [
            kind if isinstance(kind, str) and not order_matters else each for each, kind in wanted.items()
        ]
        if name not in SUGAR and all(has.get(kind, True) for kind in kinds):
            by_arguments.setdefault(", ".join(kinds), []).append(name)
    return "\n".join(f"({arguments}): {' '.join(names)}" for arguments, names in by_arguments.items())


def knobs(candidate: Candidate) -> str:
    """Return the params that the blocks read, with their present values and what each means."""
    defaults = params_read(*candidate.blocks.values())
    as_json = {"True": "true", "False": "false", "list[str]": "[]"}
    values = {key: as_json.get(text, text) for key, text in defaults.items()}
    values |= {key: json.dumps(value) for key, value in candidate.params.items()}
    meanings = {key: f" ({meaning})" for key, meaning in library.PARAMS.items()}
    shown = (key for key in values if key not in ("expressions", "dropped"))
    return ", ".join(f"{key}={values[key]}{meanings.get(key, '')}" for key in shown)


def kit_outline(mentioned_in: str) -> str:
    """Return the kit's functions and classes: in full those that the text names, and the rest in a line."""
    lines = []
    for name in _kit_names():
        definition = _kit_definitions()[name]
        if f"kit.{name}" in mentioned_in:
            lines.append(ast.unparse(_without_bodies(definition)))
        else:
            summary = (inspect.getdoc(getattr(kit, name)) or "").partition("\n")[0].partition(". ")[0]
            lines.append(f"{name}: {summary.removeprefix('Return ')}")
    return re.sub(r"\n+", "\n", "\n".join(lines))


@cache
def _kit_definitions() -> dict[str, ast.stmt]:
    modules = (ast.parse(file.read_text("utf-8")) for file in (CODE / "frozen/kit").rglob("*.py"))
    nodes = (node for module in modules for node in module.body)
    return {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def _kit_names() -> list[str]:
    exported = {name: getattr(kit, name) for name in kit.__all__}
    return [name for name, value in exported.items() if inspect.isfunction(value) or inspect.isclass(value)]


def _without_bodies(definition: ast.stmt) -> ast.stmt:
    for node in ast.walk(definition):
        if isinstance(node, ast.ClassDef):
            node.body = [part for part in node.body if not re.match(r"_[a-z]", getattr(part, "name", ""))]
        if isinstance(node, ast.FunctionDef):
            node.body = node.body[:1] if ast.get_docstring(node) else [ast.Expr(ast.Constant(...))]
    return definition


def _data(value: Any) -> str:
    """Return the value as JSON, the only form in which a log's names and earlier replies enter a prompt."""
    return json.dumps(value, ensure_ascii=False)
