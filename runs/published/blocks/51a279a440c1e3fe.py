"""Category codes, raw numbers and the calendar, plus the expressions that a scan of history finds."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Finding, Role
from frozen.kit import Expression


def features_1(past, rows):
    names = ['item watch appeal', 'author watch appeal', 'user watch in tab', 'user watch at duration', 'user watch for tag', 'expected watch progress']
    if len(past) < 100:
        return {k: np.zeros(len(rows)) for k in names}
    n = len(past)
    cols = ['user','item','tab','author_id','duration_ms','tag','upload_type']
    a = pd.concat([past[cols], rows[cols]], ignore_index=True)
    def num(s):
        return np.nan_to_num(np.asarray(s, dtype=float))
    def code(s):
        return pd.factorize(s)[0].astype(np.int64) + 1
    def cross(x, z):
        return code(x * (z.max() + 1) + z)
    d = num(a['duration_ms'])
    need = np.where(d[:n] > 0, np.clip(d[:n], 1000, 18000), 18000)
    p = np.maximum(num(past['play_time_ms']), 0)
    y = 0.35*num(past['label']) + 0.1*num(past['is_click']) + 0.35*np.minimum(p/need, 1) + 0.2*np.minimum(p/(3*need), 1)
    u, it, tb, au, up = [code(a[c]) for c in ['user','item','tab','author_id','upload_type']]
    tg = code(np.array([int(t[0]) if hasattr(t, '__len__') and len(t) else 0 for t in a['tag']], dtype=np.int64))
    db = np.digitize(d, [1,8000,12000,18000,30000,50000,90000,150000,250000])
    dc = np.digitize(d, [18000,70000])
    keys = [(tb,5),(cross(tb,db),60),(tg,60),(up,60),(u,4),(au,35),(it,25),(cross(u,tb),8),(cross(u,dc),18),(cross(u,tg),14),(cross(u,au),8),(cross(it,tb),50)]
    eff = [np.zeros(k.max()+1) for k, _ in keys]
    cnt = [np.bincount(k[:n], minlength=k.max()+1) for k, _ in keys]
    r = y - y.mean()
    for _ in range(12):
        for j, (k, lam) in enumerate(keys):
            r = r + eff[j][k[:n]]
            eff[j] = np.bincount(k[:n], r, len(eff[j])) / (cnt[j] + lam)
            r = r - eff[j][k[:n]]
    e = [f[k[n:]] for f, (k, _) in zip(eff, keys)]
    return dict(zip(names, [e[6]+e[5]+e[11], e[5], e[7], e[8], e[9]+e[10], y.mean()+sum(e)]))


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
    weak = [each for _, each in scan["weak"]] if ctx.param("rescan", False) else []
    terms = [*finds, *map(Expression.from_json, [*scan["unproven"], *weak]), *written, *fresh]
    role_of |= {each: Role.PAST if each.reads_outcomes else Role.PLAIN for each in terms}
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
        unexplained=0 if weak else sum(evidence for evidence, _ in scan["weak"]),
    )
