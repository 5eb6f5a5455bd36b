"""What a prompt may draw on: the ledger's aggregates and the code. The data itself is out of reach."""

import ast
import inspect
import json
import re
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agent import library
from agent.library import adopt
from agent.record.events import Experiment, Lesson, Rejection
from agent.record.ledger import Ledger
from frozen import contracts
from frozen.candidate import Candidate
from frozen.guard.static import IMPORTS
from frozen.paths import CODE

RECENT = 14


def render(role: str, **facts: Any) -> str:
    loader = FileSystemLoader(CODE / "agent/research/llm/prompts")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"data": _data, "signed": "{:+.4f}".format, "fixed": "{:.4f}".format}
    helpers = (columns, slice_names, memory, refusals, outline, knobs, curve, kit, kit_names, adopt)
    templates.globals |= {helper.__name__: helper for helper in helpers}
    templates.globals |= {"library": library.MODELS, "imports": IMPORTS, "contract": contracts.__doc__}
    return templates.get_template(f"{role}.j2").render(**facts)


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


def memory(ledger: Ledger) -> list[dict[str, Any]]:
    """Evidence and bookkeeping side by side: a champion can be inconclusive, and a loser an asset."""
    lessons = {lesson.experiment: lesson.text for lesson in ledger.all(Lesson)}
    members = ledger.portfolio.members if ledger.portfolio else {}

    rows = []
    for experiment in ledger.experiments:
        standing = ["champion"] if experiment is ledger.champion else []
        if experiment.candidate in members:
            standing.append(f"portfolio weight {members[experiment.candidate].weight:.2f}")
        if standing or experiment.number > len(ledger.experiments) - RECENT:
            lesson = lessons.get(experiment.name)
            rows.append({"experiment": experiment, "standing": ", ".join(standing), "lesson": lesson})
    return rows


def refusals(ledger: Ledger) -> list[Rejection]:
    return ledger.all(Rejection)[-4:]


def outline(source: str) -> str:
    """A module's docstring on one line."""
    try:
        return " ".join((ast.get_docstring(ast.parse(source)) or "").split())[:300]
    except (SyntaxError, ValueError):
        return ""


def knobs(candidate: Candidate) -> str:
    """The params that the blocks read, with their present values."""
    found = re.findall(r"""ctx\.param\(["'](\w+)["'], ([^()\n]*)\)""", "\n".join(candidate.blocks.values()))
    values = {key: {"True": "true", "False": "false"}.get(text, text) for key, text in found}
    values |= {key: json.dumps(value) for key, value in candidate.params.items()}
    return ", ".join(f"{key}={value}" for key, value in values.items())


def curve(points: list[float]) -> str:
    """A few points with few digits. A block chooses them, so more could carry data out."""
    steps = sorted({round(i * (len(points) - 1) / 5) for i in range(6)}) if points else []
    return ", ".join(f"{step + 1}: {points[step]:.4g}" for step in steps)


def kit() -> str:
    """The kit's public functions and classes, without their bodies."""
    definitions = {}
    for file in (CODE / "frozen/kit").rglob("*.py"):
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                definitions[node.name] = node
    outlines = [ast.unparse(_without_bodies(definitions[name])) for name in kit_names()]
    return re.sub(r"\n+", "\n", "\n".join(outlines))


def kit_names() -> list[str]:
    from frozen import kit  # it loads pandas and SciPy, which only a prompt needs of it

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
    """Names from a log, and words from earlier replies, enter a prompt only as JSON."""
    return json.dumps(value, ensure_ascii=False)
