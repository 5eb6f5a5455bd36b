import pytest

from frozen.data.freeze.freeze import freeze
from frozen.data.spec import saved_spec
from frozen.data.spec.spec import load_spec
from tests.candidates import shop_log, write_shop


@pytest.mark.parametrize(
    "keys",
    [
        {"embargo": 1, "split": {"valid": "-4d", "test": "-2d"}, "folds": ["-6d"]},
        {"embargo": "2h", "time_zone": "Europe/Paris", "label": {"column": "dwell", "at_least": 50}},
    ],
)
def test_a_kept_spec_freezes_the_same_windows_after_the_log_has_grown(tmp_path, keys):
    log = shop_log(120)
    spec = load_spec(write_shop(tmp_path, log, **keys))
    before = freeze(spec, tmp_path / "before")
    saved_spec.save(spec, before, tmp_path / "run")

    log.assign(shown_at=log.shown_at + 13 * 86_400).to_csv(
        tmp_path / "log.csv", mode="a", header=False, index=False
    )
    for again in (saved_spec.load(tmp_path / "run"), load_spec(tmp_path / "run" / saved_spec.FILE)):
        after = freeze(again, tmp_path / "after")
        assert (after.digest, after.test_key) == (before.digest, before.test_key)
