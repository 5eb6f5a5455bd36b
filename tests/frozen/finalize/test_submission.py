import numpy as np
import pandas as pd
import pytest

from frozen.errors import AssayError
from frozen.finalize import submission
from tests import known_logs


@pytest.fixture
def written(shop, tmp_path):
    ids = shop.ids("test")
    scores = 1 + 1e-13 * ids["row_id"].to_numpy()
    submission.write(tmp_path / "s.csv", submission.header(shop.manifest), ids, scores)
    return tmp_path / "s.csv"


def test_a_submission_is_in_file_order_with_every_digit(shop, written):
    table = pd.read_csv(written)
    log = pd.read_csv(shop.path.parent / "log.csv").query("shown_at >= 1710115200")
    assert list(table.columns) == ["row_id", "user_id", "item_id", "score"]
    assert table[["user_id", "item_id"]].values.tolist() == log[["user_id", "item_id"]].values.tolist()
    assert (np.diff(table["score"]) > 0).all()
    assert submission.check(written, shop, "test") == len(log)


def test_a_submission_saved_on_windows_passes(shop, written):
    written.write_bytes(b"\xef\xbb\xbf" + written.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert submission.check(written, shop, "test") == shop.manifest.windows["test"].rows


@pytest.mark.parametrize(
    ("line", "damage", "message"),
    [
        (0, lambda f: f[::-1], "the header must be row_id,user_id,item_id,score"),
        (2, lambda f: f[:3], "line 3: expected 4 fields"),
        (2, lambda f: ["7", *f[1:]], "line 3: row_id must be 1"),
        (2, lambda f: [f[0], "nobody", *f[2:]], "line 3: the user and item must be"),
        (2, lambda f: [*f[:3], "nan"], "line 3: the score 'nan' is not a finite"),
        (2, lambda f: [*f[:3], "high"], "line 3: the score 'high' is not a finite"),
        (-1, lambda f: [], "rows, but the test window has"),
    ],
)
def test_the_organisers_checks(shop, written, line, damage, message):
    lines = written.read_text().splitlines()
    lines[line] = ",".join(damage(lines[line].split(",")))
    written.write_text("\n".join(lines))
    with pytest.raises(AssayError, match=message):
        submission.check(written, shop, "test")


def test_scores_may_name_a_user_as_the_log_spelt_it_or_as_an_integer(tmp_path):
    log = known_logs.coin_tosses().astype({"user_id": float})
    data = known_logs.frozen(tmp_path, log, {})
    submission.write(
        tmp_path / "s.csv",
        submission.header(data.manifest),
        data.ids("test"),
        np.zeros(len(data.ids("test"))),
    )
    pd.read_csv(tmp_path / "s.csv").astype({"user_id": float}).to_csv(tmp_path / "floats.csv", index=False)
    assert submission.check(tmp_path / "floats.csv", data, "test") == submission.check(
        tmp_path / "s.csv", data, "test"
    )
