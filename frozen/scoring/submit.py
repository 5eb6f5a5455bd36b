"""Fit the portfolio for the test window, write the submission, and take the one look."""

from pathlib import Path

from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.guard import looks
from frozen.outcome import Refused
from frozen.params import Params
from frozen.runner.windows import Order, try_all
from frozen.scoring import final, submission
from frozen.scoring.ensemble import Surfaces, assemble, fuse
from frozen.scoring.portfolio import Portfolio, equal_weights
from frozen.store import Store


def submit(store: Store, chosen: Portfolio | None, params: Params, out: Path) -> final.Final:
    data, reference = store.data, params.finalize.reference
    portfolio, members, dropped = _fit(store, chosen, params, out.resolve() / "models")
    models = {"final": fuse(data, portfolio, members)}
    file = out / "submission.csv"
    submission.write(file, submission.header(data.manifest), data.ids("test"), models["final"]["test"].scores)

    digest = sha256_file(file)
    look = looks.register(store.home, data.manifest.test_key, digest, params.finalize.further_look, reference)
    # Replaying a submission is free, so it must not be a way to score new models as its reference.
    if reference and members.keys() >= set(reference) and (not look or look.beside == reference):
        valid = {name: members[name]["valid"].scores for name in reference}
        models["reference"] = fuse(data, equal_weights(valid, data.truth("valid").group), members)
    models |= final.references(store, data.surfaces("valid") + (data.surfaces("test") if look else []))
    result = final.tabulate(data, models, portfolio, look.number if look else None, digest)
    return result.model_copy(update={"dropped": dropped})


def _fit(
    store: Store, portfolio: Portfolio | None, params: Params, states: Path
) -> tuple[Portfolio, dict[str, Surfaces], dict[str, str]]:
    """A member that fails on the test rows is dropped, and the portfolio chosen again. No label is read."""
    members: dict[str, Surfaces] = {}
    dropped: dict[str, str] = {}
    while portfolio:
        wanted = dict.fromkeys([*portfolio.members, *params.finalize.reference])
        if not (names := [name for name in wanted if name not in members | dropped]):
            for state in states.glob("*.bin"):
                if state.stem not in portfolio.members:
                    state.unlink()
            return portfolio, members, dropped
        orders = [Order(store.candidate(name), "test", states / f"{name}.bin") for name in names]
        for name, fitted in zip(names, try_all(orders, store.data, store.runner), strict=True):
            if not isinstance(fitted, Refused):
                members[name] = store.get(name, store.data.surfaces("valid")) | fitted.predictions
            elif fitted.refusal.retry:
                raise AssayError(
                    f"{name} {fitted.refusal.reason} on the test window: raise that limit in runner"
                )
            else:
                dropped[name] = fitted.refusal.reason
        if dropped.keys() & portfolio.members.keys():
            portfolio = assemble(store, portfolio.correlations.keys() - dropped.keys(), params)
    why = next(iter(dropped.values()), "this candidate was refused or worse, and ensemble.members is empty")
    raise AssayError(f"nothing to submit: {why}")
