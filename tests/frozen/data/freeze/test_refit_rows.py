import pytest

from frozen.data.freeze.rows import read_labelled
from tests.frozen.data.logs import MARCH_10, SPEC, clean_log, frozen_log, write_spec


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    return folder, frozen_log(folder, clean_log()).manifest


@pytest.mark.parametrize(
    ("end", "embargo", "hours"),
    [
        (None, 0, 240),
        (None, "2d", 192),
        ("2024-03-19", 0, 216),
        ("-1d", "1d", 192),
        ("2024-03-19", "6h", 210),
        ("2025-01-01", "1d", 216),
    ],
)
def test_a_refit_stops_an_embargo_before_the_end_of_the_split_or_of_the_log(frozen, end, embargo, hours):
    folder, manifest = frozen
    spec = write_spec(folder, split=SPEC["split"] | {"end": end}, embargo=embargo)
    history, _, _ = read_labelled(spec, manifest)
    assert len(history) == (clean_log()["shown_at"] < MARCH_10 + 3600 * hours).sum()
    assert history["dwell"].null_count == 0
