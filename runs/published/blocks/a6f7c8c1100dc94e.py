"""Category codes, raw numbers and the calendar, plus the expressions that a scan of history finds."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Finding, Role
from frozen.kit import Expression


def own_features(past: pd.DataFrame, rows: pd.DataFrame) -> Columns:
    """Numbers for `rows` that the grammar cannot give, by name. `past` has outcomes, and may be empty."""
    return {}


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    scan = ctx.scan(ctx.param("finds", 20))
    findings = [Finding(**fields) for fields in scan["finds"]]
    finds = [Expression.from_json(finding.expression) for finding in findings]
    written = [kit.parse(formula, ctx.schema) for formula in ctx.param("expressions", list[str]())]

    # A role tells `train` what to do with a feature. Only trees take a hint.
    numbers = [Expression("column", name) for name in ctx.schema.names("number")]
    numbers += [Expression("age", Expression("column", name)) for name in ctx.schema.names("time")]
    hints = [Expression("hour", ctx.schema.time_zone), *map(Expression.from_json, scan["near_misses"])]
    role_of = dict.fromkeys(hints, Role.HINT) | dict.fromkeys(numbers, Role.PLAIN)
    fresh = [each for each in hints if each.reads_outcomes and ctx.schema.feedback]  # many weak ones add up
    weak = [*map(Expression.from_json, scan["weak"])] if ctx.param("rescan", False) else []
    role_of |= {each: Role.WEAK for each in weak if each not in numbers}
    terms = [*finds, *map(Expression.from_json, scan["unproven"]), *written, *fresh]

    # With feedback, what has just happened is a cause of its own, and tastes are fitted net of it.
    for each in terms:
        comes_later = each.is_learnt if ctx.schema.feedback else each.reads_outcomes
        role_of[each] = Role.PAST if comes_later else Role.PLAIN
    names = [f"{role.value} {each}" for each, role in role_of.items()]

    # A cross of categories gets codes.
    tastes = ctx.part("tastes", lambda: kit.Tastes(history, ctx.schema))
    on_history = ctx.formulas(dict(zip(names, role_of, strict=True)))
    crosses = {
        name: kit.Vocabulary(values) for name, values in on_history.items() if values.dtype.kind != "f"
    }

    def assemble(rows: pd.DataFrame, found: Columns, own: Columns) -> Columns:
        found = found | {f"plain own {name}": values for name, values in own.items()}
        coded = {name: codes(found[name][:, None]) for name, codes in crosses.items()}
        return tastes(rows) | found | coded | {"hint weekday": (rows["day"].to_numpy() + 3.0) % 7}

    dropped = ctx.param("dropped", list[str]())

    def kept_features(past: pd.DataFrame, rows: pd.DataFrame) -> Columns:
        found = {name: np.asarray(values, float) for name, values in own_features(past, rows).items()}
        return {
            name: np.where(np.isfinite(found[name]), found[name], np.nan)
            for name in found
            if name not in dropped
        }

    # The model keeps history only if own_features needs it.
    own = kit.in_stretches(kept_features, history, ctx.schema)
    past = history if own else None

    def transform(rows: pd.DataFrame) -> Columns:
        found = {name: rows[name].to_numpy() for name in names}
        return assemble(rows, found, {} if past is None else kept_features(past, rows))

    reported = [finding for find, finding in zip(finds, findings, strict=True) if find.size]
    if own or written:
        values = dict(zip(role_of, on_history.values(), strict=True))
        given = {str(each): each for each in written if each not in finds}
        new = {text: values[each] for text, each in given.items()} | own
        gains = kit.worth(new, {str(each): values[each] for each in finds}, history, ctx.schema)
        reported += [Finding(text, each.columns, gains[text], each.to_json()) for text, each in given.items()]
        reported += [Finding(name, [], gains[name], []) for name in own]

    return Features(
        assemble(history, on_history, own),
        transform,
        sizes=tastes.sizes | {name: codes.size for name, codes in crosses.items()},
        findings=tuple(each for each in reported if each.gain > 0),
        roles=dict(zip(names, role_of.values(), strict=True))
        | {"hint weekday": Role.HINT}
        | {f"plain own {name}": Role.PLAIN for name in own},
        unexplained=0 if weak else scan["weak_gain"],
    )
