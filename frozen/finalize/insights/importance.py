"""How much the portfolio leans on each column. It reads no label but through a feed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from frozen.contracts import Array
from frozen.data.dataset.parquet import arrow, numpy
from frozen.guard.jobs import open_job
from frozen.kit.splits import whole_users
from frozen.records.portfolio import Portfolio
from frozen.scoring.fusion import fuse_scores
from frozen.training import candidate_store
from frozen.training.importance import columns_to_shuffle
from frozen.training.queue import Queue

SAMPLE_ROWS, ROWS_OF_A_USER = 2000, 40
MAX_COLUMNS = 60


def of_columns(queue: Queue, portfolio: Portfolio, states: Path, first: list[str]) -> dict[str, float]:
    """Return the importances by header, the largest first. Raises `Refused` if a member fails."""
    data, one_seed = queue.data, queue.runner.model_copy(update={"seeds": 1})
    rows = _sample(data.rows("test"))
    lists = pd.factorize(numpy(rows["group"]))[0]
    names = columns_to_shuffle(data.schema, first, MAX_COLUMNS)
    tables = [rows, *(_shuffled(rows, name, lists) for name in names)]
    feed = data.feed("test") if data.schema.feedback else None

    def score(member: str) -> list[Array]:
        with open_job(candidate_store.find(member), data.schema, one_seed, data.manifest.rows) as job:
            step = job.score_variants(states / f"{member}.bin", tables, feed)
            job.run()
            return np.split(step.prediction().scores, len(tables))

    by_member = queue.map(score, portfolio.members)
    whole, *others = (
        fuse_scores(portfolio, dict(zip(portfolio.members, scores, strict=True)), lists)
        for scores in zip(*by_member, strict=True)
    )
    headers = data.manifest.headers | {"item": data.manifest.item_column}
    swapped = {}
    for name, other in zip(names, others, strict=True):
        swapped[name if headers[name] in swapped else headers[name]] = _swapped(whole, other, lists)
    return dict(sorted(swapped.items(), key=lambda pair: -pair[1]))


def _sample(rows: pa.Table) -> pa.Table:
    """Return the first rows of many users, so that each row still follows the ones that it counts."""
    users = pd.DataFrame({"user": numpy(rows["user"])})
    each = max(ROWS_OF_A_USER, SAMPLE_ROWS // users["user"].nunique())
    first = users[users.groupby("user").cumcount() < each]
    return rows.take(arrow(first.index[whole_users(first, SAMPLE_ROWS)].to_numpy()))


def _shuffled(rows: pa.Table, name: str, lists: Array) -> pa.Table:
    """Return the rows with a column shuffled. One that is constant in each list is shuffled by list."""
    rng, cells = np.random.default_rng(0), np.array([str(cell) for cell in rows[name].to_pylist()], object)
    first_rows = np.unique(lists, return_index=True)[1]
    is_of_the_list = (cells == cells[first_rows[lists]]).all()
    order = rng.permutation(first_rows)[lists] if is_of_the_list else rng.permutation(len(rows))
    return rows.set_column(rows.schema.get_field_index(name), name, rows[name].take(arrow(order)))


def _swapped(before: Array, after: Array, lists: Array) -> float:
    """Return the share of pairs in a list whose order differs. A tie that is made or broken counts half."""
    a, b = np.nonzero(np.triu(lists[:, None] == lists, 1))
    change = np.abs(np.sign(before[a] - before[b]) - np.sign(after[a] - after[b])) / 2
    return round(float(change.sum() / max(len(a), 1)), 4)
