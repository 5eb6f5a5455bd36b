"""Category codes, raw numbers and the calendar, plus the expressions that a scan of history finds."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Finding, Role
from frozen.kit import Expression


def features_1(past, rows):
    names=['adjusted item long view','adjusted item watch depth','user tab watch depth','user taste for tag','user taste for duration','user taste for author']
    out={k:np.zeros(len(rows)) for k in names}
    if len(past)<50:
        return out
    n=len(past)
    def col(c):
        return np.concatenate([past[c].to_numpy(),rows[c].to_numpy()])
    def fac(a):
        return pd.factorize(a)[0].astype(np.int64)+1
    def cross(a,b):
        return fac(a*(b.max()+1)+b)
    u,it,tab,au=[fac(col(c)) for c in ['user','item','tab','author_id']]
    tg=fac(np.array([int(x[0]) if hasattr(x,'__len__') and len(x) else 0 for x in col('tag')],dtype=np.int64))
    d=np.maximum(np.nan_to_num(col('duration_ms').astype(float)),0)
    db=np.digitize(d,[1,9000,13000,18000,30000,60000,100000,200000])
    y=np.nan_to_num(past['label'].to_numpy(float))
    p=np.maximum(np.nan_to_num(past['play_time_ms'].to_numpy(float)),0)
    th=np.where(d[:n]>0,np.clip(d[:n],3000,18000),18000)
    z=0.35*y+0.65*np.minimum(p/th,2)/1.5
    keys=[tab,cross(tab,db),tg,u,cross(u,tab),au,it,cross(u,tg),cross(u,np.digitize(d,[18000,60000,150000])),cross(u,au)]
    lam=[5,60,80,4,6,40,25,12,15,6]
    def fit(t):
        r=t-t.mean()
        es=[np.zeros(k.max()+1) for k in keys]
        cs=[np.bincount(k[:n],minlength=k.max()+1) for k in keys]
        for _ in range(8):
            for j,k in enumerate(keys):
                r=r+es[j][k[:n]]
                es[j]=np.bincount(k[:n],r,len(es[j]))/(cs[j]+lam[j])
                r=r-es[j][k[:n]]
        return [e[k[n:]] for e,k in zip(es,keys)]
    a=fit(y)
    b=fit(z)
    return dict(zip(names,[a[2]+a[5]+a[6],b[2]+b[5]+b[6],b[4],b[7],b[8],b[9]]))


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
