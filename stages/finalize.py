"""Write "sealed" unless asked. Then fit the portfolio for the test window, submit, and score once."""

import numpy as np
from pydantic import TypeAdapter

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.errors import AssayError
from frozen.files import sha256_file, write_json
from frozen.guard import looks
from frozen.outcome import Prediction, Refused
from frozen.params import Params
from frozen.runner.windows import Order, run_all
from frozen.scoring import final, submission
from frozen.scoring.portfolio import Blend, Portfolio, equal_weights
from frozen.store import Store


def main(params: Params) -> None:
    paths.FINAL.mkdir(parents=True, exist_ok=True)
    if not params.finalize.submit:
        write_json(paths.FINAL / "final.json", None)
        write_json(paths.TEST, {"test": final.SEALED})
        return
    portfolio = TypeAdapter(Portfolio | None).validate_json(paths.PORTFOLIO.read_bytes())
    if portfolio is None:
        raise AssayError(
            "nothing to submit: this candidate was refused or worse, and ensemble.members is empty"
        )
    data = Frozen(paths.FROZEN)
    data.verify()
    store, reference = Store(data, params.runner), params.finalize.reference
    members = fit(store, list(dict.fromkeys([*portfolio.members, *reference])), keep=portfolio)
    models = {"final": fuse(data, portfolio, members)}
    if reference:
        valid = {name: members[name]["valid"].scores for name in reference}
        models["reference"] = fuse(data, equal_weights(valid, data.truth("valid").group), members)

    file = paths.FINAL / "submission.csv"
    submission.write(file, submission.header(data.manifest), data.ids("test"), models["final"]["test"].scores)
    digest = sha256_file(file)
    look = looks.register(paths.home(), data.manifest.test_key, digest, params.finalize.further_look)
    models |= final.references(store, data.surfaces("valid") + (data.surfaces("test") if look else []))
    result = final.tabulate(data, models, portfolio, look, digest)
    write_json(paths.FINAL / "final.json", result)
    write_json(paths.TEST, {"test": result.shown()})
    if look is None:
        print("Another submission was scored on this test window. To look again: finalize.further_look: true")


def fit(store: Store, names: list[str], keep: Portfolio) -> dict[str, final.Surfaces]:
    """Validation predictions from the store, and test predictions from a new fit."""
    known = {name: store.get(name, store.data.surfaces("valid")) for name in names}
    states = {name: (paths.FINAL / "models" / f"{name}.bin").resolve() for name in keep.members}
    orders = [Order(store.candidate(name), "test", states.get(name)) for name in names]
    try:
        fitted = run_all(orders, store.data, store.runner)
    except Refused as refused:
        raise AssayError(f"a portfolio member failed on the test window: {refused.refusal.reason}") from None
    return {name: known[name] | result.predictions for name, result in zip(names, fitted, strict=True)}


def fuse(data: Frozen, blend: Blend, members: dict[str, final.Surfaces]) -> final.Surfaces:
    """Seed by seed as well, so that the interval includes the portfolio's own seed noise."""
    fused = {}
    for surface in data.surfaces("valid") + data.surfaces("test"):
        group = data.rows(surface, ["group"])["group"].to_numpy()
        stacks = {
            n: np.vstack([members[n][surface].seeds, members[n][surface].scores]) for n in blend.members
        }
        *seeds, scores = (
            blend.fuse(dict(zip(stacks, r, strict=True)), group) for r in zip(*stacks.values(), strict=True)
        )
        fused[surface] = Prediction(np.stack(seeds), scores)
    return fused


if __name__ == "__main__":
    stage.run(main)
