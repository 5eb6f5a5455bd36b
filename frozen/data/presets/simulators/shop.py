"""A seeded log of a shoe shop's product lists, as such a shop might export it.

Production ranks by each product's appeal alone. It misses four things that no one column states: a discount
attracts, a shoe must fit, a new product draws the eye, and one that was shown before attracts less.
With sessions it misses a fifth: each visit is after one kind of shoe, which only its own clicks tell.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from frozen.contracts import Array

CUSTOMERS, PRODUCTS, REQUESTS, SHOWN, DAYS = 1500, 400, 7000, 8, 35
START = pd.Timestamp("2024-03-01")
PAGES_IN_A_SESSION = 4
POOL_SIZE = 70
"""Each customer is shown products from a pool of their own, so that products come back."""
SEEN = np.array([1, 0.85, 0.74, 0.66, 0.55, 0.5, 0.46, 0.43])
BRANDS = ["Alder", "Brio", "Corvo", "Dune", "Elk", "Fjord"]
KINDS = ["trainers", "boots", "sandals", "loafers", "running"]
OUTCOMES = ["position", "shuffled", "clicked", "revenue"]


def spec(folder: Path) -> dict[str, Any]:
    products = {"brand": "category", "kind": "category", "list_price": "number", "listed_at": "time"}
    customers = {"country": "category", "shoe_size": "number"}
    return {
        "simulated": True,
        "log": folder / "impressions.csv",
        "user": "customer_id",
        "item": "product_id",
        "time": "shown_at",
        "label": "clicked",
        "group": "request_id",
        "position": "position",
        "shuffled": "shuffled",
        "incumbent": "production_score",
        "guardrails": ["revenue"],
        "split": {"valid": "-12d", "test": "-6d"},
        "context": {"page": "category", "device": "category", "price": "number", "size": "number"},
        "items": {"file": folder / "products.csv", "as_of": "2024-02-29", "columns": products},
        "users": {"file": folder / "customers.csv", "as_of": "2024-02-29", "columns": customers},
    }


def write(folder: Path, has_sessions: bool = False) -> None:
    """Write the log, its two side tables, and one more request with no outcomes, as new_rows.csv."""
    rng = np.random.default_rng(0)
    customers, products = _customers(rng), _products(rng)
    appeal = rng.normal(0, 0.5, PRODUCTS)
    rows = _impressions(rng, customers, products, has_sessions)
    logit = appeal[rows["product"]] + _hidden_logit(rng, rows)
    if has_sessions:
        wanted = rng.choice(KINDS, REQUESTS)[pd.factorize(rows["session_id"])[0]]
        logit += 2 * (rows["kind"] == wanted) - 0.6

    rows["production_score"] = (appeal[rows["product"]] + rng.normal(0, 0.15, len(rows))).round(3)
    rows["shuffled"] = np.repeat(rng.random(REQUESTS) < 0.15, SHOWN).astype(int)
    ranked_by = rows["production_score"].where(rows["shuffled"] == 0, rng.random(len(rows)))
    rows["position"] = ranked_by.groupby(rows["request_id"]).rank("first", ascending=False).astype(int)

    is_seen = rng.random(len(rows)) < SEEN[rows["position"] - 1]
    rows["clicked"] = (is_seen & (rng.logistic(size=len(rows)) < logit - 0.2)).astype(int)
    rows["revenue"] = rows["price"] * rows["clicked"] * (rng.random(len(rows)) < 0.3)

    known = ["request_id", "shown_at", "customer_id", "product_id", "page", "device", "price", "size"]
    known[1:1] = ["session_id"] * has_sessions
    log = rows.sort_values(["request_id", "position"])[[*known, "production_score", *OUTCOMES]]
    folder.mkdir(parents=True, exist_ok=True)
    log[:-SHOWN].to_csv(folder / "impressions.csv", index=False)
    log[-SHOWN:][known].to_csv(folder / "new_rows.csv", index=False)
    customers.to_csv(folder / "customers.csv", index=False)
    products.to_csv(folder / "products.csv", index=False)


def _customers(rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "customer_id": [f"c{number:04}" for number in range(CUSTOMERS)],
            "country": rng.choice(["DE", "FR", "NL"], CUSTOMERS, p=[0.5, 0.3, 0.2]),
            "shoe_size": rng.integers(37, 46, CUSTOMERS),
        }
    )


def _products(rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "product_id": [f"p{number:03}" for number in range(PRODUCTS)],
            "brand": rng.choice(BRANDS, PRODUCTS),
            "kind": rng.choice(KINDS, PRODUCTS),
            "list_price": rng.lognormal(4.4, 0.45, PRODUCTS).round() - 0.05,
            "listed_at": START - pd.to_timedelta(1 + rng.exponential(60, PRODUCTS).round(), "D"),
        }
    )


def _impressions(
    rng: np.random.Generator, customers: pd.DataFrame, products: pd.DataFrame, has_sessions: bool
) -> pd.DataFrame:
    """Return a row for each product in each request, joined with both side tables."""
    customer = rng.integers(CUSTOMERS, size=REQUESTS)
    pools = [rng.choice(PRODUCTS, POOL_SIZE, replace=False) for _ in range(CUSTOMERS)]
    requests = pd.DataFrame(
        {
            "request_id": [f"r{number:05}" for number in range(REQUESTS)],
            "shown_at": START + pd.to_timedelta(np.sort(rng.integers(DAYS * 86_400, size=REQUESTS)), "s"),
            "page": rng.choice(["search", "category", "home"], REQUESTS, p=[0.5, 0.3, 0.2]),
            "device": rng.choice(["phone", "desktop"], REQUESTS, p=[0.65, 0.35]),
            "customer": customer,
        }
    )
    if has_sessions:
        requests = _in_sessions(rng, requests)
    rows = requests.loc[requests.index.repeat(SHOWN)].reset_index(drop=True)
    rows["product"] = np.concatenate(
        [rng.choice(pools[each], SHOWN, replace=False) for each in requests["customer"]]
    )
    rows = rows.join(customers, on="customer").join(products, on="product")

    discount = rng.uniform(0.1, 0.5, len(rows)) * (rng.random(len(rows)) < 0.4)
    return rows.assign(
        price=(rows["list_price"] * (1 - discount)).round(2), size=rng.integers(37, 46, len(rows))
    )


def _in_sessions(rng: np.random.Generator, requests: pd.DataFrame) -> pd.DataFrame:
    """Return the requests as visits of a few pages, each a minute or two after the one before."""
    session = np.cumsum(rng.random(REQUESTS) < 1 / PAGES_IN_A_SESSION)
    visits = requests.groupby(session)[["shown_at", "customer", "device"]].transform("first")
    seconds = pd.Series(rng.integers(40, 150, REQUESTS)).groupby(session).cumsum()
    visits["shown_at"] += pd.to_timedelta(seconds, "s")
    found = requests.assign(**visits, session_id=[f"s{number:04}" for number in session])
    return found.sort_values("shown_at", ignore_index=True).assign(request_id=requests["request_id"])


def _hidden_logit(rng: np.random.Generator, rows: pd.DataFrame) -> Array:
    """Return the part of each row's logit that production does not know."""
    discount = 1 - rows["price"] / rows["list_price"]
    misfit = (rows["size"] - rows["shoe_size"]).abs().clip(upper=3)
    age_days = (rows["shown_at"] - rows["listed_at"]).dt.days
    shown_before = rows.groupby(["customer", "product"]).cumcount()
    taste = rng.normal(0, 0.3, (CUSTOMERS, len(KINDS)))[rows["customer"], rows["kind"].map(KINDS.index)]

    logit = 2.2 * discount - 0.4 * misfit + 0.7 * np.exp(-age_days / 20) - 0.6 * shown_before
    return np.asarray(logit + taste)
