"""The portfolio's new code is probed again on the test rows, in the real sandbox."""

import numpy as np
import pytest

from agent.library import adopt
from frozen.experiment import Experimenter
from frozen.finalize.fit import Members
from frozen.params import BASELINE, Runner, parse_params
from frozen.scoring.prediction import Prediction
from frozen.training.score_files import save_predictions
from tests.candidates import candidate


def made_up(data, skill, seed):
    rng = np.random.default_rng(seed)
    labels = {window: data.truth(window).label for window in ("fold1", "valid")}
    return {
        window: Prediction(skill * label + rng.normal(size=(1, len(label))))
        for window, label in labels.items()
    }


@pytest.mark.slow
def test_a_member_that_looks_ahead_on_a_handful_of_test_rows_is_dropped_and_the_rest_go_on(
    shop, tmp_path, monkeypatch
):
    rows = shop.rows("test").to_pandas()
    times = rows["time"][rows.duplicated("user", keep="last")].sample(5, random_state=0).tolist()
    cheat = candidate(
        score=f"""
            has_a_next_row = rows.duplicated("user", keep="last")
            x["score"] = x["score"] + (rows["time"].isin({times}) & has_a_next_row).to_numpy()
        """
    )
    honest, shipped = candidate(), adopt("linear")

    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    save_predictions(tmp_path / BASELINE, made_up(shop, 0.5, seed=9))
    experimenter, params = Experimenter(shop, Runner(seeds=2), tmp_path), parse_params({})
    for seed, each in enumerate((cheat, honest, shipped)):
        experimenter.saved.add(each, made_up(shop, 0.8, seed))

    fits = Members(experimenter, tmp_path / "models")
    portfolio = fits.settle(
        experimenter.choose_portfolio([cheat.hash, honest.hash, shipped.hash], params), params
    )
    assert portfolio.members.keys() == {honest.hash, shipped.hash}
    assert fits.dropped[cheat.hash].startswith("look-ahead")
