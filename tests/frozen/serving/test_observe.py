"""An export that observes, against the scores that the pipeline gives the same window."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import assay
from agent.shipping import folder, serving_check
from agent.shipping.fitting import fit_into
from agent.shipping.refresh import refresh
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from frozen.guard.jobs import open_job
from frozen.params import Runner
from frozen.records.portfolio import Blend
from frozen.runner.job import Feed
from frozen.serving import loader, state, training_profile
from frozen.training.queue import Queue
from tests.candidates import candidate
from tests.fresh_log import DAY, FUNNEL, TEST_START, fresh_log, frozen

pytestmark = pytest.mark.filterwarnings("ignore:Column .* mostly unseen", "ignore:The frame has no")
FORMULAS = [
    *(
        "rate(session & style)",
        "rate(user & style)",
        "recent_rate(item, 0.5)",
        "last_label(user)",
        "due(item)",
    ),
    *(
        "liked(price, user)",
        "entry_rate(tags, session)",
        "affinity(look, user)",
        "outcome_level(item, bought)",
    ),
    *(
        "outcome_level(item, dwell)",
        "last_outcome(user, bought)",
        "last_outcome(user, dwell)",
        "low_rank(2)",
        "liked_together(item)",
        "count(user & item)",
        "share(style)",
    ),
    *(
        "recent_count(item, 30)",
        "recent_entries(tags, user, 2)",
        "usual(price, item)",
        "highest(price, user)",
    ),
    *("previous(price, user)", "since_first(item)", "against_request(price)", "stars * 1"),
    *("last_liked(price, user)", "slope(price, user)", "pending(user)", "matched(tags, style)"),
    *("follows(style, last_liked_key(style, user))", "style == previous_key(style, session)"),
]
MODEL = candidate(
    top=f"FORMULAS = {FORMULAS}",
    fit="ctx.formulas({each: each for each in FORMULAS})",
    score='x["score"] = np.tanh(rows[FORMULAS].fillna(0.3).to_numpy() / 30).sum(axis=1)',
)
OUTCOMES = ["clicked", "dwell", "bought", "bought_at"]


def exported(home, log, **keys):
    """Return the folder, the test rows with their `expected` scores in time order, and the dataset."""
    data, runner = frozen(home, log, **keys), Runner(seeds=2)
    fit_into(home / "fits", [MODEL], data.history("test"), data.sides(), Queue(data, runner))
    if data.schema.feedback:
        training_profile.save_lead_in(data.lead_in("test"), home / "fits/serving")
    blend = Blend.model_validate({"fusion": "score", "members": {MODEL.hash: {"weight": 1, "scale": 1}}})
    spec = load_spec(home / "dataset.yaml")
    trained = SimpleNamespace(
        name="a", spec=spec, manifest=data.manifest, runner=runner, candidate=lambda _: MODEL
    )
    folder.write(home / "model", trained, blend, home / "fits")

    with open_job(MODEL, data.schema, runner, 10_000) as job:
        feed = Feed(data.feed("test"), False) if data.schema.feedback else None
        step = job.score(home / f"fits/models/{MODEL.hash}.bin", data.rows("test"), feed=feed)
        job.run()
        scores = step.prediction().scores
    rows = log[log["at"].between(TEST_START, TEST_START + 2 * DAY - 1)]
    rows = rows.assign(expected=scores[np.argsort(data.truth("test").row_id)])
    rows = rows.assign(began=rows.groupby("request")["at"].transform("min")).sort_values(
        "began", kind="stable"
    )
    return SimpleNamespace(folder=home / "model", rows=rows, data=data, spec=spec, scores=scores)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("fed"), fresh_log(130, 15), feedback=FUNNEL, embargo="1d")


def lists(rows):
    return [each for _, each in rows.groupby("request", sort=False)]


def last_list(export):
    last = lists(export.rows)[-1]
    return export.rows.drop(last.index), last


def is_right(model, shown, **more):
    return np.allclose(
        model.score(shown.drop(columns=OUTCOMES), **more), shown["expected"], atol=1e-7, rtol=0
    )


@pytest.mark.parametrize(
    "keys", [{"feedback": FUNNEL, "horizon": "6h"}, {"feedback": None, "horizon": "6h"}], ids=str
)
def test_feeding_the_window_list_by_list_gives_its_scores_though_the_horizon_passes(tmp_path, keys):
    log = fresh_log(100)
    export = exported(tmp_path, log.assign(bought_at=log["at"] + (log["bought_at"] - log["at"]) // 9), **keys)
    model = assay.load(export.folder)
    for shown in lists(export.rows):
        assert is_right(model, shown)
        assert model.observe(shown) == (len(shown), 0, 0)


def test_rows_that_come_twice_late_or_out_of_order_give_the_same_scores(export):
    earlier, last = last_list(export)
    model, parts = assay.load(export.folder), lists(earlier)
    assert not is_right(model, last)
    model.observe(earlier.drop(columns=OUTCOMES))
    model.observe(earlier.assign(clicked=0, bought=0, dwell=0, bought_at=None))
    for third in (2, 0, 1):
        model.observe(pd.concat(parts[third::3]))
    assert model.observe(earlier.assign(clicked=0, bought=0, dwell=earlier["dwell"] // 2)) == (
        0,
        len(earlier),
        0,
    )  # an older copy
    assert is_right(model, last)


def test_outcomes_may_follow_their_list_row_by_row_and_a_frame_with_none_gets_a_warning(export):
    model, (earlier, last) = assay.load(export.folder), last_list(export)
    with pytest.warns(UserWarning, match="The frame has no .*'clicked'"):
        model.observe(earlier.drop(columns=OUTCOMES))
    assert not is_right(model, last)

    for rows in (earlier[earlier["clicked"] == 1], earlier[earlier["clicked"] != 1]):
        assert model.observe(rows) == (0, len(rows), 0)
    assert is_right(model, last)


def test_a_lists_own_outcomes_never_count_for_it(export):
    model = assay.load(export.folder)
    model.observe(export.rows)
    assert is_right(model, export.rows)


def test_recent_rows_count_for_one_call_unless_they_were_observed(export):
    earlier, last = last_list(export)
    model = assay.load(export.folder)
    assert is_right(model, last, recent=earlier) and not is_right(model, last)
    model.observe(earlier[: len(earlier) // 10 * 5])
    assert is_right(model, last, recent=earlier)


def test_mlflow_counts_the_outcomes_in_a_request(export):
    served = loader._load_pyfunc(str(export.folder))
    records = json.loads(export.rows.to_json(orient="records"))
    np.testing.assert_allclose(served.predict(records), export.rows["expected"], atol=1e-7)


def test_a_row_from_before_the_horizon_is_ignored_and_counted(export):
    model, last = assay.load(export.folder), last_list(export)[1]
    before = model.score(last)
    assert model.observe(last.assign(at=last["at"] - 30 * DAY, request="old")) == (0, 0, len(last))
    np.testing.assert_array_equal(model.score(last), before)


def test_bad_rows_change_nothing(export):
    model, (earlier, last) = assay.load(export.folder), last_list(export)
    before = model.score(last)
    for bad, cause in (({"bought_at": 1e9}, "before its own time"), ({"clicked": "maybe"}, "clicked")):
        with pytest.raises(ValueError, match=cause):
            model.observe(earlier.assign(**bad))
    np.testing.assert_array_equal(model.score(last), before)


def test_the_folder_holds_no_row_from_before_the_horizon_and_stays_flat(export, tmp_path):
    model, sizes = assay.load(export.folder), []
    rows = export.rows.drop(columns=["bought", "bought_at"])
    for turn in range(12):
        moved = rows.assign(at=rows["at"] + 2 * DAY * turn, request=rows["request"] + f"-{turn}")
        model.observe(moved.assign(session=rows["session"] + f"-{turn}"))
        model.save(tmp_path / "saved")
        sizes.append((tmp_path / "saved" / state.FILE).stat().st_size)
    assert sizes[-1] < 1.02 * sizes[5]

    for place in (export.folder, tmp_path / "saved"):
        stored = pickle.loads((place / state.FILE).read_bytes())
        assert stored["newest"] - stored["counted"]["_shown"].min() <= export.data.manifest.horizon_ms
    assert (export.folder / f"models/{MODEL.hash}.bin").stat().st_size < 20_000


def test_update_gives_new_items_and_sellers_their_columns_and_save_keeps_them(export, tmp_path):
    model, last = assay.load(export.folder), last_list(export)[1]
    new = last.assign(item=["new", *last["item"][1:]])
    columns = {"style": 1, "seller": "s9", "tags": "t1", "look": "1|1|1"}
    given = new.assign(**{name: [value, *[None] * 4] for name, value in (columns | {"stars": 40}).items()})
    expected = model.score(given)
    assert not np.allclose(model.score(new), expected)

    model.update(
        items=pd.DataFrame([{"item": "new", **columns}]),
        tables={"seller": pd.DataFrame([{"seller": "s9", "stars": 40}])},
    )
    model.update(items=pd.DataFrame([{"item": "new", "style": 1}]))
    model.save(tmp_path / "saved")
    for each in (model, assay.load(tmp_path / "saved")):
        np.testing.assert_array_equal(each.score(new), expected)
    with pytest.raises(ValueError, match="no table for 'users'"):
        model.update(users=last)


def test_save_refuses_a_folder_that_holds_something_else(export, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="something other than this model"):
        assay.load(export.folder).save(tmp_path)


def test_refresh_adds_a_file_once_and_a_failed_one_leaves_the_folder_whole(export, tmp_path, monkeypatch):
    earlier, last = last_list(export)
    place = shutil.copytree(export.folder, tmp_path / "model")
    earlier.to_csv(tmp_path / "rows.csv", index=False)
    earlier.assign(clicked="maybe").to_csv(tmp_path / "bad.csv", index=False)
    before = (place / state.FILE).read_bytes()

    with pytest.raises(AssayError, match=r"is unchanged.*clicked"):
        refresh(place, tmp_path / "bad.csv", {})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            pickle, "dump", lambda _, file: (file.write(b"half"), (_ for _ in ()).throw(KeyboardInterrupt))
        )
        refresh(place, tmp_path / "rows.csv", {})
    assert (place / state.FILE).read_bytes() == before

    items = {"item": export.folder.parent / "items.csv"}
    assert refresh(place, tmp_path / "rows.csv", items) == (len(earlier), 0, 0)
    assert refresh(place, tmp_path / "rows.csv", {}) == (0, len(earlier), 0)
    assert is_right(assay.load(place), last)


def test_threads_score_while_another_observes(export):
    model, (earlier, last) = assay.load(export.folder), last_list(export)
    parts, one_by_one = lists(earlier)[-12:], assay.load(export.folder)
    allowed = {one_by_one.score(last).tobytes()}
    for part in parts:
        one_by_one.observe(part)
        allowed.add(one_by_one.score(last).tobytes())

    with ThreadPoolExecutor(3) as pool:
        observing = pool.submit(lambda: list(map(model.observe, parts)))
        seen = set(pool.map(lambda _: model.score(last).tobytes(), range(20)))
    assert observing.result() and seen <= allowed


@pytest.mark.slow
def test_the_check_of_an_export_observes_a_sample_though_a_list_straddles_the_cut(tmp_path):
    log = fresh_log(130, 15)
    straddling = log["request"] == log["request"][log["at"] < TEST_START].iloc[-1]
    log.loc[straddling, "at"] = TEST_START + np.arange(-2, 3)
    export = exported(tmp_path, log, feedback="0s")
    found = serving_check.check_on_test(export.folder, export.spec, export.data, export.scores)
    rows, gap = found.observed_gap(export.scores)
    assert rows > 50 and gap < 1e-6 < np.abs(found.alone - export.scores)[found.served].max()


def test_a_list_from_before_the_horizon_is_scored_without_its_folded_outcomes(export):
    found, shown = [], lists(export.rows)[0]
    for clicked in (0, 1):
        model = assay.load(export.folder)
        model.observe(shown.assign(clicked=clicked))
        model.observe(shown.drop(columns=OUTCOMES).assign(at=shown["at"] + 30 * DAY, request="later"))
        with pytest.warns(UserWarning, match="before the model's horizon"):
            found.append(model.score(shown))
    np.testing.assert_array_equal(*found)
