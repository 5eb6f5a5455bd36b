"""Category codes, raw numbers and the calendar, plus the expressions that a scan of history finds."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Finding, Role
from frozen.kit import Expression


def features_1(past, rows):
    names = ['item watch depth', 'author watch depth', 'user watch depth', 'user watch depth in tab', 'user watch depth for length', 'user watch depth for tag', 'expected watch depth']
    if len(past) == 0:
        return {k: np.zeros(len(rows)) for k in names}
    n = len(past)
    def col(c):
        return np.concatenate([past[c].to_numpy(), rows[c].to_numpy()])
    def code(a):
        return pd.factorize(a)[0].astype(np.int64) + 1
    def cross(a, b):
        return code(a * (b.max() + 1) + b)
    dur = np.clip(np.nan_to_num(col('duration_ms').astype(float)), 0, None)
    need = np.where(dur[:n] > 0, np.clip(dur[:n], 1000, 18000), 18000)
    play = np.clip(np.nan_to_num(past['play_time_ms'].to_numpy(float)), 0, None)
    y = 0.35 * np.nan_to_num(past['label'].to_numpy(float)) + 0.65 * np.sqrt(np.clip(play / need, 0, 2) / 2)
    u, it, au, tab = code(col('user')), code(col('item')), code(col('author_id')), code(col('tab'))
    band = np.digitize(dur, [1, 10000, 18000, 35000, 70000, 140000]).astype(np.int64)
    tag = code(np.array([int(t[0]) if hasattr(t, '__len__') and len(t) else 0 for t in col('tag')], dtype=np.int64))
    keys = [(tab, 5), (cross(tab, band), 50), (tag, 60), (u, 5), (it, 25), (au, 35), (cross(u, tab), 7), (cross(u, np.digitize(dur, [20000, 80000])), 18), (cross(u, tag), 12)]
    eff = [np.zeros(len(u)) for _ in keys]
    r = y - y.mean()
    for _ in range(8):
        for j, (k, lam) in enumerate(keys):
            r = r + eff[j][:n]
            m = k.max() + 1
            eff[j] = (np.bincount(k[:n], r, m) / (np.bincount(k[:n], minlength=m) + lam))[k]
            r = r - eff[j][:n]
    out = [eff[4] + eff[5], eff[5], eff[3], eff[6], eff[7], eff[8], sum(eff)]
    return {k: v[n:] for k, v in zip(names, out)}


def own_features(past: pd.DataFrame, rows: pd.DataFrame) -> Columns:
    """Numbers for `rows` that the grammar cannot give, by name. `past` has outcomes, and may be empty."""
    return features_1(past, rows)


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
