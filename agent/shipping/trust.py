"""The rule that a model is exported only once the spec trusts each suspect column that it reads."""

import os
from dataclasses import replace

from agent.shipping.trained import Trained
from frozen.data.presets.presets import PRESETS
from frozen.data.spec import saved_spec
from frozen.errors import AssayError
from frozen.records.decision import decide, suspects_of


def untrusted(model: Trained) -> list[str]:
    """Return the suspects that neither the user's spec, as it is now, nor the run's own copy trusts."""
    suspects = suspects_of(model.final, model.manifest)
    specs = [model.spec, model.todays_spec()] if suspects else []
    return [header for header in suspects if not any(spec and spec.is_trusted(header) for spec in specs)]


def cleared(model: Trained) -> Trained:
    """Return the model with its suspects trusted, so that its result is the one that has them."""
    unchecked = untrusted(model)
    if unchecked:
        raise AssayError(_refusal(model, unchecked))
    if not (model.final and suspects_of(model.final, model.manifest)):
        return model

    manifest = model.manifest.model_copy(update={"suspects": []})
    final = model.final.model_copy(update={"suspects": [], "without": {}, "without_suspects": None})
    final.decision = decide(final, manifest.ranking)
    return replace(model, manifest=manifest, final=final)


def _refusal(model: Trained, unchecked: list[str]) -> str:
    names, spec = ", ".join(map(repr, unchecked)), model.dataset
    if spec in PRESETS or not model.todays_spec():
        spec = os.path.relpath(model.folder / saved_spec.FILE, model.home)
    return (
        f"{model.name} is not exported, because it was fitted with {names}, which may hold an outcome. "
        f"If that is known before the impression, add it to `trusted` in {spec} and export again: that needs "
        "no new search and no new look. If not, take it out of the spec (for the clock, set "
        "`time_is: acted`), and export a new run: `assay run --name NEW --further-look`"
    )
