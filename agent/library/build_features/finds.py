"""Category codes, raw numbers and the calendar, plus the expressions that a scan of history finds."""

import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features, Finding
from frozen.kit import Expression


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    limit = ctx.param("finds", 20)
    scan = ctx.share(f"scan for {limit}", lambda: kit.scan(history, ctx.schema, limit))
    findings = [Finding(**fields) for fields in scan["finds"]]
    finds = [Expression.from_json(finding.expression) for finding in findings]

    # The first word of a name tells `train` what to do with it. Only trees take a hint.
    numbers = [Expression("column", name) for name in ctx.schema.names("number")]
    numbers += [Expression("age", Expression("column", name)) for name in ctx.schema.names("time")]
    hints = [Expression("hour", ctx.schema.time_zone), *map(Expression.from_json, scan["near_misses"])]
    outcomes = {"label", *ctx.schema.outcomes}
    roles = dict.fromkeys(hints, "hint") | dict.fromkeys(numbers, "plain")
    roles |= {find: "plain" if outcomes.isdisjoint(find.columns) else "past" for find in finds}
    names, expressions = [f"{role} {each}" for each, role in roles.items()], list(roles)

    # A cross of categories gets codes.
    tastes = kit.Tastes(history, ctx.schema)
    on_history = dict(zip(names, kit.compute(expressions, history), strict=True))
    crosses = {
        name: kit.Vocabulary(values) for name, values in on_history.items() if values.dtype.kind != "f"
    }

    def assemble(rows: pd.DataFrame, found: dict[str, Array]) -> Columns:
        coded = {name: codes(found[name][:, None]) for name, codes in crosses.items()}
        return tastes(rows) | found | coded | {"hint weekday": (rows["day"].to_numpy() + 3.0) % 7}

    # Scoring needs the earlier rows too, but only the columns that the expressions read.
    needed = {"user", "item", "group", "time", "day"}.union(*(each.columns for each in expressions))
    past = history[sorted(needed)]

    def transform(rows: pd.DataFrame) -> Columns:
        return assemble(rows, dict(zip(names, kit.compute(expressions, past, rows), strict=True)))

    sizes = tastes.sizes | {name: codes.size for name, codes in crosses.items()}
    told = tuple(finding for find, finding in zip(finds, findings, strict=True) if find.size)
    return Features(assemble(history, on_history), transform, sizes, findings=told)
