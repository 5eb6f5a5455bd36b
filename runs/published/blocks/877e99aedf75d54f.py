"""Category codes, raw numbers and the calendar, plus the expressions that a scan of history finds."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Finding
from frozen.kit import Expression


def own_features(past: pd.DataFrame, rows: pd.DataFrame) -> Columns:
    """Numbers for `rows` that the grammar cannot give, by name. `past` has outcomes, and may be empty."""
    frame = rows[["frame_w", "frame_h"]].to_numpy(dtype=float)
    picture = rows[["print_w", "print_h"]].to_numpy(dtype=float)
    fs, fl = frame.min(axis=1), frame.max(axis=1)
    ps, pl = picture.min(axis=1), picture.max(axis=1)
    ds, dl = fs - ps, fl - pl
    min_slack = np.minimum(ds, dl)
    fits = np.where(np.isnan(min_slack), np.nan, (min_slack >= 0).astype(float))
    short_ratio = np.log(np.maximum(fs, 1e-6) / np.maximum(ps, 1e-6))
    long_ratio = np.log(np.maximum(fl, 1e-6) / np.maximum(pl, 1e-6))
    aspect_gap = np.abs(long_ratio - short_ratio)

    # Every ordered pair of offers in one request: i is the row, j its rival.
    n = len(rows)
    offers = pd.DataFrame({"group": rows["group"].to_numpy(), "time": rows["time"].to_numpy(), "row": np.arange(n)})
    pairs = offers.merge(offers, on=["group", "time"], suffixes=("_i", "_j"))
    i, j = pairs["row_i"].to_numpy(), pairs["row_j"].to_numpy()
    price = rows["price"].to_numpy(dtype=float)
    days = rows["delivery_days"].to_numpy(dtype=float)
    cheaper, faster = price[j] < price[i], days[j] < days[i]
    beaten = (price[j] <= price[i]) & (days[j] <= days[i]) & (cheaper | faster)

    def count(index):
        return np.bincount(index, minlength=n).astype(float)

    def largest(index, values):
        out = np.zeros(n)
        np.maximum.at(out, index, values)
        return out

    dominators = count(i[beaten])
    log_price = np.log(np.maximum(price, 1e-6))
    price_gap = np.abs(log_price[j] - log_price[i])
    close = np.nan_to_num(np.exp(-np.hypot(price_gap / 0.2, (days[j] - days[i]) / 3) / 2))
    beats = (price[i] <= price[j]) & (days[i] <= days[j]) & ((price[i] < price[j]) | (days[i] < days[j]))
    other = i != j
    twin = largest(i[other], close[other])
    nearest = other & (close == twin[i])
    return {
        "decoy_closeness": largest(i[beats], close[beats]),
        "beaten_closeness": largest(i[beaten], close[beaten]),
        "nearest_sign": np.sign(count(i[nearest & beats]) - count(i[nearest & beaten])),
        "sole_decoy": (count(i[beats & (dominators[j] == 1)]) > 0).astype(float),
        "decoy_share": np.bincount(i[beats], weights=1 / np.maximum(dominators[j[beats]], 1), minlength=n).astype(float),
        "decoy_price_gap": 1 - largest(i[beats], 1 - price_gap[beats]),
        "twin_closeness": twin,
        "undominated": (dominators == 0).astype(float),
        "n_dominators": dominators,
        "n_dominated": count(j[beaten]),
        "undominated_strict": (count(i[cheaper & faster]) == 0).astype(float),
        "undominated_by_fitting": (count(i[beaten & (fits[j] == 1)]) == 0).astype(float),
        "best_on_one": ((count(i[cheaper]) == 0) | (count(i[faster]) == 0)).astype(float),
        "min_slack": min_slack,
        "max_slack": np.maximum(ds, dl),
        "fits": fits,
        "min_log_ratio": np.minimum(short_ratio, long_ratio),
        "aspect_gap": aspect_gap,
        "fit_aspect": fits * np.exp(-aspect_gap / 0.35),
        "fit_even": fits * np.exp(-np.abs(dl - ds) / 20),
        "fit_fill": fits * np.exp(-(short_ratio + long_ratio)),
    }


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    limit = ctx.param("finds", 20)
    scan = ctx.share(f"scan for {limit}", lambda: kit.scan(history, ctx.schema, limit))
    findings = [Finding(**fields) for fields in scan["finds"]]
    finds = [Expression.from_json(finding.expression) for finding in findings]
    written = [kit.parse(formula, ctx.schema) for formula in ctx.param("expressions", list[str]())]

    # The first word of a name tells `train` what to do with it. Only trees take a hint.
    numbers = [Expression("column", name) for name in ctx.schema.names("number")]
    numbers += [Expression("age", Expression("column", name)) for name in ctx.schema.names("time")]
    hints = [Expression("hour", ctx.schema.time_zone), *map(Expression.from_json, scan["near_misses"])]
    outcomes = {"label", *ctx.schema.outcomes}
    roles = dict.fromkeys(hints, "hint") | dict.fromkeys(numbers, "plain")
    roles |= {find: "plain" if outcomes.isdisjoint(find.columns) else "past" for find in finds + written}
    names, expressions = [f"{role} {each}" for each, role in roles.items()], list(roles)

    # A cross of categories gets codes.
    tastes = kit.Tastes(history, ctx.schema)
    on_history = dict(zip(names, kit.compute(expressions, history), strict=True))
    crosses = {
        name: kit.Vocabulary(values) for name, values in on_history.items() if values.dtype.kind != "f"
    }

    def assemble(rows: pd.DataFrame, found: Columns, own: Columns) -> Columns:
        for name, values in own.items():
            found[f"plain own {name}"] = np.where(np.isfinite(values), values, np.nan).astype(float)
        coded = {name: codes(found[name][:, None]) for name, codes in crosses.items()}
        return tastes(rows) | found | coded | {"hint weekday": (rows["day"].to_numpy() + 3.0) % 7}

    # Scoring needs the earlier rows too, but only the columns that are read.
    own = kit.in_stretches(own_features, history, ctx.schema)
    needed = {"user", "item", "group", "time", "day"}.union(*(each.columns for each in expressions))
    past = history if own else history[sorted(needed)]

    def transform(rows: pd.DataFrame) -> Columns:
        found = dict(zip(names, kit.compute(expressions, past, rows), strict=True))
        return assemble(rows, found, own_features(past, rows))

    sizes = tastes.sizes | {name: codes.size for name, codes in crosses.items()}
    told = tuple(finding for find, finding in zip(finds, findings, strict=True) if find.size)
    return Features(assemble(history, on_history, own), transform, sizes, findings=told)
