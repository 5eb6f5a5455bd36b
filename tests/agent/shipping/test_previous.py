"""Which run `assay run --from` means."""

import pytest

from agent.shipping.previous import LATEST, earlier_run
from frozen.errors import AssayError
from tests.agent.shipping.runs import finished, unfinished, write_spec


@pytest.fixture
def ours(tmp_path):
    write_spec(tmp_path)
    return finished(tmp_path, "ours", "2024-04-30")


def chosen(ours, name=LATEST):
    found = earlier_run(ours.folder.parents[1], name, ours, "dataset.yaml")
    return found and found.start.name


def test_latest_goes_by_the_test_window_and_then_by_what_was_written_last(tmp_path, ours):
    finished(tmp_path, "newer", "2024-03-18")
    finished(tmp_path, "older", "2024-03-11")
    assert chosen(ours) == "newer"

    finished(tmp_path, "again", "2024-03-18")
    assert chosen(ours) == "again"


def test_latest_passes_over_our_own_run_unfinished_and_damaged_ones_and_other_logs(tmp_path, ours):
    unfinished(tmp_path, "unfinished")
    finished(tmp_path, "other-ids", user_column="customer")
    (finished(tmp_path, "damaged").folder / "ledger.jsonl").write_text("{}\n")
    assert chosen(ours) is None

    finished(tmp_path, "sound")
    assert chosen(ours) == "sound"
    write_spec(tmp_path, name="another")
    assert chosen(ours) is None


def test_a_name_means_that_run_even_if_it_is_latest(tmp_path, ours):
    finished(tmp_path, LATEST, "2024-03-11")
    finished(tmp_path, "newer", "2024-03-18")
    assert (chosen(ours), chosen(ours, "newer")) == (LATEST, "newer")


@pytest.mark.parametrize(
    ("name", "why"), [("ours", "the test window of ours itself"), ("x", "no run named x")]
)
def test_our_own_run_and_an_unknown_one_are_refused(ours, name, why):
    with pytest.raises(AssayError, match=why):
        chosen(ours, name)
