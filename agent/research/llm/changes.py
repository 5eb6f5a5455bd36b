"""Turning a reply into a candidate. Each function raises a ValueError that tells the model what was wrong."""

import json
from collections.abc import Callable

from pydantic import JsonValue

from agent import library
from agent.record.events import Change
from agent.record.ledger import Ledger
from agent.research import own_code
from agent.research.llm import roles
from agent.research.llm.observation import params_read
from agent.research.providers import unfence
from agent.research.researcher import edit
from frozen.candidate import Candidate
from frozen.contracts import Schema
from frozen.kit.grammar import parse

FEATURES = "build_features"
EXPRESSIONS, DROPPED = "expressions", "dropped"
"""The params through which a block takes formulas, and the names of own features to leave out."""
MAX_FORMULAS = 40
MAX_PARAMS_LENGTH, MAX_PARAMS_DEPTH = 4000, 5


def without_rewrite(
    idea: roles.Proposer, start: Candidate, ledger: Ledger, schema: Schema
) -> tuple[Candidate, Change]:
    """Return the candidate with all of an idea but its `rewrite`, and the kind of its largest change."""
    candidate, change = start, Change.PARAMETERS
    if idea.library_model:
        if idea.library_model not in library.MODELS:
            raise ValueError(f"library_model must be empty or one of {', '.join(library.MODELS)}")
        candidate, change = library.adopt(idea.library_model), Change.LIBRARY_MODEL
    elif idea.model_from:
        candidate = _of_experiment(ledger, idea.model_from)

    if idea.features_from:
        candidate, change = _join(_of_experiment(ledger, idea.features_from), candidate), Change.JOIN
    candidate = edit(candidate, {}, params(idea.params))
    if idea.expressions:
        candidate, change = _with_expressions(candidate, idea.expressions, ledger, schema), Change.EXPRESSIONS
    if idea.drop:
        candidate = _without(candidate, idea.drop)
    if idea.code.strip():
        candidate, change = with_features(candidate, idea.code, ledger), Change.NEW_CODE
    return candidate, change


def with_features(candidate: Candidate, code: str, ledger: Ledger, alone: bool = False) -> Candidate:
    """Return the candidate with this code's features or, if it takes none, the best experiment that does."""
    able = _able(candidate, ledger, own_code.takes_own_features)
    return own_code.with_features(able, _lines(unfence(code)), alone)


def with_code(candidate: Candidate, code: roles.Coder | roles.Reflector) -> Candidate:
    """Return the candidate with the reply's whole blocks, and then with its patches in order."""
    if not (code.blocks or code.patches) and isinstance(code, roles.Coder):
        raise ValueError("give at least one patch or block")
    whole = {block_name(block.name): _lines(unfence(block.source)) for block in code.blocks}
    candidate = edit(candidate, whole, {})

    for patch in code.patches:
        name, old = block_name(patch.name), _lines(patch.old)
        source = candidate.blocks.get(name, old)  # `edit` refuses an unknown name
        if source.count(old) != 1:
            raise ValueError(
                f"`old` must occur once in {name}, but {old[:80]!r} occurs {source.count(old)} times"
            )
        candidate = edit(candidate, {name: _lines(source.replace(old, _lines(patch.new)))}, {})
    return candidate


def block_name(name: str) -> str:
    return name.removesuffix(".py")


def params(text: str) -> dict[str, JsonValue]:
    if len(text) > MAX_PARAMS_LENGTH:
        raise ValueError(f"params may have at most {MAX_PARAMS_LENGTH} characters")
    try:
        found = json.loads(text.strip() or "{}")
        json.dumps(found, allow_nan=False)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise ValueError('params must be the text of a JSON object, such as {"depth": 3}, or empty')
    _check_param(found)
    return found


def _check_param(value: JsonValue, depth: int = 0) -> None:
    """Refuse what params.yaml would not give back as it was written."""
    if depth > MAX_PARAMS_DEPTH:
        raise ValueError(f"params may be nested at most {MAX_PARAMS_DEPTH} deep")
    if isinstance(value, str) and not value.replace("\n", "").replace("\t", "").isprintable():
        raise ValueError(f"{value[:60]!r} holds a character that cannot be printed")
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            _check_param(each, depth + 1)


def _of_experiment(ledger: Ledger, number: int) -> Candidate:
    scored = {each.number: each for each in ledger.experiments if each.result.valid}
    if number not in scored:
        raise ValueError(f"experiment {number} has no score to build on")
    return ledger.candidate(scored[number].candidate)


def _join(features: Candidate, model: Candidate) -> Candidate:
    """Return one candidate's features under another's model. Each param goes with the block that reads it."""
    ours = params_read(features.blocks[FEATURES])
    still_read = params_read(*(source for name, source in model.blocks.items() if name != FEATURES))
    of_model = {key: value for key, value in model.params.items() if key in still_read}
    of_features = {key: value for key, value in features.params.items() if key in ours}
    return Candidate(
        blocks=features.blocks | model.blocks | {FEATURES: features.blocks[FEATURES]},
        params=of_model | of_features,
    )


def _with_expressions(candidate: Candidate, formulas: list[str], ledger: Ledger, schema: Schema) -> Candidate:
    """Return the candidate with these formulas or, if it takes none, the best experiment that does."""
    if len(formulas) > MAX_FORMULAS:
        raise ValueError(f"give at most {MAX_FORMULAS} expressions")
    for formula in formulas:
        parse(formula, schema)
        _check_param(formula.strip())

    able = _able(candidate, ledger, lambda each: EXPRESSIONS in params_read(each.blocks[FEATURES]))
    together = [*able.listed(EXPRESSIONS), *map(str.strip, formulas)]
    return edit(able, {}, {EXPRESSIONS: list(dict.fromkeys(together))})


def _without(candidate: Candidate, names: list[str]) -> Candidate:
    """Return the candidate without these of its formulas, and of the features that its code names."""
    formulas = candidate.listed(EXPRESSIONS)
    of_code = [name for name in names if name not in formulas]
    for name in of_code:
        if (
            not name
            or name not in candidate.blocks[FEATURES]
            or DROPPED not in params_read(candidate.blocks[FEATURES])
        ):
            raise ValueError(f"drop: {name[:80]!r} is not one of the parent's formulas or own features")
        _check_param(name)
    lists = {
        EXPRESSIONS: [each for each in formulas if each not in names],
        DROPPED: list(dict.fromkeys([*candidate.listed(DROPPED), *of_code])),
    }
    return edit(candidate, {}, {param: [*texts] or None for param, texts in lists.items()})


def _able(candidate: Candidate, ledger: Ledger, can: Callable[[Candidate], bool]) -> Candidate:
    for each in filter(can, (candidate, *(ledger.candidate(each.candidate) for each in ledger.ranked))):
        return each
    raise ValueError("no model so far takes further features: name a library_model that scans, such as blend")


def _lines(text: str) -> str:
    """Return the text with universal newlines, as the stages will read the file back and hash it."""
    text.encode()  # half of a surrogate pair raises a ValueError, which says where it is
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
