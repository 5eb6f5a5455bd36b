"""How far the scanning model gets from the FM to a model that knows what was planted, on validation."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from agent.library import adopt
from benchmarks import worlds
from benchmarks.meter import Row
from frozen import kit
from frozen.baselines.baselines import official_fm
from frozen.data.dataset import Dataset
from frozen.data.freeze import freeze
from frozen.data.spec import load_spec
from frozen.params import Runner
from frozen.scoring.measure import measure
from frozen.training.executor import Order, run_all


def on_worlds(names: list[str]) -> Iterator[Row]:
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            spec = load_spec(worlds.write(name, Path(folder)))
            freeze(spec, Path(folder, "whole"))
            informed = _informed(Dataset(Path(folder, "whole")))

            # Models may learn from any outcome in history, so theirs is a log without the answer.
            pd.read_parquet(spec.log[0]).drop(columns="planted").to_parquet(spec.log[0])
            freeze(spec, Path(folder, "blind"))
            yield _row(name, Dataset(Path(folder, "blind")), informed)


def _row(name: str, data: Dataset, informed: float) -> Row:
    lists = data.lists("valid")
    fm = measure(lists, official_fm(data, "valid")["valid"]).primary
    began = time.perf_counter()
    [fitted] = run_all([Order(adopt("additive"), "valid")], data, Runner())
    seconds = time.perf_counter() - began

    ours = measure(lists, fitted.predictions["valid"]).primary
    figures = f"FM {fm:.4f}, `additive` {ours:.4f}, informed {informed:.4f}"
    cost = f"{len(fitted.findings)} findings, {seconds:.0f} s"
    if name == "nothing":
        return f"`{name}` (simulated)", f"{figures}; {cost}", "no finding"
    return (
        f"`{name}` (simulated)",
        f"{(ours - fm) / (informed - fm):.0%} of the way: {figures}; {cost}",
        "90%",
    )


def _informed(data: Dataset) -> float:
    """It is given the planted logit, and learns the items' effects and the users' tastes from history."""
    history = data.history("valid").to_pandas()
    rows = data.history("test").to_pandas()[len(history) :]

    def codes(table: pd.DataFrame) -> dict[str, np.ndarray]:
        return {
            "item": table["item"].to_numpy(),
            "taste": table["user"].to_numpy() + table["kind"].to_numpy(),
        }

    known = {name: kit.Vocabulary(values) for name, values in codes(history).items()}
    x, new = (
        {name: known[name](values[:, None]) for name, values in codes(t).items()} for t in (history, rows)
    )
    loss, offset = (
        kit.logistic(history["label"].to_numpy()),
        (history["planted"] - history["planted"].mean()).to_numpy(),
    )
    sizes = {name: vocabulary.size for name, vocabulary in known.items()}
    weights = kit.fit_terms(x, {"item": 0.35, "taste": 0.4}, sizes, lambda scores: loss(scores + offset))
    scores = rows["planted"].to_numpy() + sum(kit.term(weights[name], new[name]) for name in weights)
    return data.lists("valid").evaluate(scores).primary
