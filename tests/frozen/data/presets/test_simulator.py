import pandas as pd
import pytest

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import resolve
from frozen.data.presets.simulators.kuairand import Size, simulate


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return resolve("simulated", tmp_path_factory.mktemp("home"))


def test_the_seed_decides_every_byte(tmp_path):
    def written(name, seed):
        simulate(tmp_path / name, Size(20, 10, (200, 70, 100), 50), seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.csv"))]

    assert written("a", 1) == written("b", 1) != written("c", 2)


def test_labels_follow_the_true_probabilities_and_the_real_statistics(spec):
    log = pd.concat(map(pd.read_csv, spec.log), ignore_index=True)
    log["p"] = pd.read_parquet(spec.log[0].parents[1] / "truth.parquet").probability
    deciles = log.groupby(pd.qcut(log.p, 10))[["p", "long_view"]].mean()
    assert deciles.long_view.tolist() == pytest.approx(deciles.p.tolist(), abs=0.025)
    assert log.long_view.mean() == pytest.approx(0.33, abs=0.02)
    assert log.groupby("tab").long_view.mean()[[1, 0]].tolist() == pytest.approx([0.39, 0.04], abs=0.03)
    assert (log.long_view == (log.play_time_ms >= log.duration_ms.clip(upper=18_000))).all()
    assert pd.read_csv(spec.random_log[0]).long_view.mean() == pytest.approx(0.085, abs=0.02)


def test_it_freezes_to_three_folds_and_a_random_surface_that_no_history_holds(spec, tmp_path):
    manifest, data = freeze(spec, tmp_path), Dataset(tmp_path)
    assert (manifest.simulated, manifest.notices, data.folds) == (True, [], ["fold1", "fold2", "fold3"])
    windows = list(manifest.windows.values())
    assert [window.end for window in windows[:-1]] == [window.start for window in windows[1:]]
    assert (data.eval_sets("fold1"), data.eval_sets("test")) == (["fold1"], ["test", "test-random"])
    random = pd.read_csv(spec.random_log[0])
    for name, raw in (
        ("valid-random", random[random.date < 20220429]),
        ("test-random", random[random.date >= 20220429]),
    ):
        truth = data.truth(name)
        assert truth.label.tolist() == raw.long_view.iloc[truth.row_id].tolist()
        assert data.rows(name)["time"].to_pylist() == sorted(raw.time_ms)
    assert set(data.history("test")["is_rand"].to_pylist()) == {0}
