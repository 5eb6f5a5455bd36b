"""The scoring loop, and an export's use of it with models that another version fitted."""

import numpy as np
import pandas as pd
import pytest

from frozen.contracts import Context, Schema
from frozen.paths import CODE
from frozen.runner.fitted import FittedModel, score_seeds
from frozen.serving.loader import PrivatePackage
from frozen.serving.model import _history_cache

ROWS = pd.DataFrame({"price": [1.0, 2.0]})
TIMELINE = "frozen.kit.grammar.timeline"


def scored(weights, infer):
    """The scores for three seeds, and how often the features were computed."""
    calls = []

    def transform(rows):
        calls.append(rows)
        return {"price": rows["price"].to_numpy()}

    def begin(seed):
        return Context(Schema((), {}), {}, _seed=seed)

    models = [FittedModel(transform, weight) for weight in weights]
    scores, _ = score_seeds(models, ROWS, [0, 1, 2], infer, begin, lambda ctx: ctx.drew)
    return scores.tolist(), len(calls)


def test_models_that_share_a_transform_compute_features_once():
    assert scored([1, 2, 3], lambda weight, x, ctx: weight * x["price"]) == ([[1, 2], [2, 4], [3, 6]], 1)


def test_one_model_stands_for_every_seed_unless_scoring_is_random():
    assert scored([2], lambda weight, x, ctx: weight * x["price"]) == ([[2, 4]] * 3, 1)
    assert scored([2], lambda weight, x, ctx: x["price"] + ctx.seed) == ([[1, 2], [2, 3], [3, 4]], 3)


def test_scoring_leaves_the_global_generator_alone():
    np.random.seed(7)
    scored([1], lambda weight, x, ctx: x["price"] + ctx.seed)
    assert np.random.random() == np.random.RandomState(7).random()


def test_an_export_caches_history_in_the_kit_that_fitted_it():
    code = PrivatePackage(CODE)
    in_use = code.module(TIMELINE)._cache_in_use
    with _history_cache(code, 3)():
        assert in_use.get() is not None
    assert in_use.get() is None


@pytest.mark.parametrize("has_grammar", [False, True])
def test_an_export_serves_an_older_kit(tmp_path, has_grammar):
    file = tmp_path / ("frozen/kit/grammar/timeline.py" if has_grammar else "frozen/kit.py")
    file.parent.mkdir(parents=True)
    file.write_text("class PASTS:\n    room = 0\n")
    for folder in list(tmp_path.glob("frozen/**/")):
        (folder / "__init__.py").touch()

    code = PrivatePackage(tmp_path)
    with _history_cache(code, 3)():
        assert not has_grammar or code.module(TIMELINE).PASTS.room == 3
