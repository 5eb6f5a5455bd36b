"""The third step of finalize: the scores of the portfolio and of each rival that the look allows."""

from frozen.finalize.fit import FinalFits
from frozen.finalize.suspects import Ablation
from frozen.judge.compare.rivals import Contest, rivals
from frozen.judge.looks.looks import Look
from frozen.judge.portfolio.ensemble import fuse
from frozen.judge.portfolio.weights import equal_weights
from frozen.judge.predictions import SavedPredictions
from frozen.params import Finalize


def score(
    saved: SavedPredictions, fits: FinalFits, settings: Finalize, look: Look | None
) -> tuple[Contest, Contest | None]:
    """Return the portfolio beside its rivals and, if there are suspects and a look, the same without them."""
    data, reference = saved.data, settings.reference
    eval_sets = data.eval_sets("valid") + (data.eval_sets("test") if look else [])
    models = {"final": fits.fused}

    # Replaying a submission is free, so it must not be a way to score new models as its reference.
    may_score_reference = look is None or look.beside == reference
    if reference and may_score_reference and fits.members.keys() >= set(reference):
        valid = {name: fits.members[name]["valid"].scores for name in reference}
        models["reference"] = fuse(data, equal_weights(valid, data.truth("valid").group), fits.members)
    models |= {**rivals(saved, eval_sets), "trees": fits.trees}
    declared = settings.candidates.values()
    contest = Contest(saved, eval_sets, models, {name: fits.members[name] for name in declared})

    ablation = fits.without_suspects
    if not (look and isinstance(ablation, Ablation)):
        return contest, None
    narrower = saved.with_baselines(ablation.baselines)
    models = {"final": ablation.fused, **rivals(narrower, eval_sets), "trees": ablation.trees}
    return contest, Contest(narrower, eval_sets, models, {name: ablation.members[name] for name in declared})
