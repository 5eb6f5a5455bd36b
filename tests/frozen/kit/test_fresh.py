"""Each aggregate under feedback, against SQL that was written from its definition."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from frozen import kit
from frozen.contracts import CUTOFF, SHOWN
from frozen.kit.feedback import Feedback
from frozen.kit.grammar import Timeline
from frozen.kit.grammar.running import EXTREME, SUM, SortedEvents, Total
from tests.fresh_log import FUNNEL, fresh_log, frozen

ARRIVES = {
    "0s": ("0s", "b._shown", "b._shown"),
    "30s": ("30s", "b._shown + 30000", "b._shown + 30000"),
    "daily": ("daily", *["(b._shown // 86400000 + 1) * 86400000 - 1"] * 2),
    "at": ({"clicked": {"at": "clicked_at"}}, "b._shown", "b._at_label"),
}
"""By name: the spec's `feedback`, and SQL for when a row counts and when its positive does."""
SAME_VISIT = "a.session = b.session AND a.style = b.style"
LIKED = "FILTER (is_positive)"
EXCESS = "sum(is_positive::INT - expected)"
DECAY = "pow(2, -(a.time - b.time) / 86400000 / 0.01)"
OF_OUTCOMES = {
    "positives(session & style)": (SAME_VISIT, f"count(*) {LIKED}"),
    "liked(price, user)": ("a.user = b.user", f"avg(b.price) {LIKED}"),
    "last_liked(price, user)": (
        "a.user = b.user",
        "avg(b.price) FILTER (is_positive AND b.time = liked_at)",
    ),
    "since_positive(item)": ("a.item = b.item", f"min(a.time - b.time) {LIKED} / 86400000"),
    "due(user)": (
        "a.user = b.user",
        f"min(a.time - b.time) {LIKED} * (count(*) {LIKED} - 1) "
        f"/ nullif(max(b.time) {LIKED} - min(b.time) {LIKED}, 0)",
    ),
    "last_label(session)": ("a.session = b.session", "avg(is_positive::INT) FILTER (is_latest)"),
    "rate(session & style)": (SAME_VISIT, f"coalesce({EXCESS}, 0) / (count(b.time) + 5)"),
    "recent_rate(style, 0.01)": (
        "a.style = b.style",
        f"coalesce(sum((is_positive::INT - expected) * {DECAY}) / (sum({DECAY}) + 5), 0)",
    ),
}
OF_IMPRESSIONS = {
    "count(session & style)": (SAME_VISIT, "count(b.time)"),
    "recent_count(item, 5)": ("a.item = b.item AND b.time >= a._cutoff - 18000000", "count(b.time)"),
    "since_first(session)": ("a.session = b.session", "max(a.time - b.time) / 3600000"),
    "since_last(item)": ("a.item = b.item", "min(a.time - b.time) / 3600000"),
    "usual(price, item)": ("a.item = b.item", "avg(b.price)"),
    "highest(price, session)": ("a.session = b.session", "max(b.price)"),
    "previous(price, user)": ("a.user = b.user", "avg(b.price) FILTER (is_latest)"),
}


@pytest.fixture(scope="module", params=ARRIVES)
def world(request, tmp_path_factory):
    """Overlapping lists, with an embargo between history and the window."""
    log, rng = fresh_log(110, spread=20), np.random.default_rng(0)
    log["clicked_at"] = (log["at"] + rng.choice([0, 40, 3000, 200_000], len(log))).where(log["clicked"] == 1)
    feedback, *sql = ARRIVES[request.param]
    data = frozen(tmp_path_factory.mktemp("fresh"), log, feedback=feedback, embargo="1d")

    history = Timeline(data.schema.mark(data.history("valid").to_pandas()))
    fed = Timeline(data.feed("valid").to_pandas(), history)
    rows = Timeline(data.rows("valid").to_pandas(), fed, counts=False)
    everything = pd.read_parquet(data.path / "development.parquet").merge(
        data.sides()["item"].to_pandas(), "left"
    )
    everything = everything.merge(data.sides()["table1"].to_pandas(), "left")
    return data, history, rows, everything.assign(expected=_expected(everything, len(history))), *sql


def _expected(rows, in_history):
    """Each user's shrunk rate in earlier stretches of history, and after it in all of history."""
    history = rows[:in_history]
    stretch = np.append(kit.stretches(history), np.full(len(rows) - in_history, 99))
    label = history["label"] * ~(
        history.get("_at_label", history["time"]) >= (history["day"].max() + 1) * 86_400_000
    )
    expected = np.full(len(rows), label[: in_history // 10 + 1].mean())
    for number in np.unique(stretch)[1:]:
        known = label[stretch[:in_history] < number]
        by_user = (known - known.mean()).groupby(history["user"]).agg(["sum", "count"])
        own = rows["user"].map(by_user["sum"] / (by_user["count"] + 5)).fillna(0)
        expected = np.where(stretch == number, known.mean() + own, expected)
    return expected


def oracle(everything, match, total, known, positive):
    pairs = f"""SELECT a.*, b, coalesce(b.label = 1 AND {positive} < a._cutoff, false) AS is_positive,
                   b.expected AS b_expected, b.time = max(b.time) OVER (PARTITION BY a.place) AS is_latest,
                   max(b.time) FILTER (is_positive) OVER (PARTITION BY a.place) AS liked_at
                FROM numbered a LEFT JOIN numbered b ON {match} AND {known} < a._cutoff"""
    query = (
        f"SELECT {total.replace('expected', 'b_expected')} FROM ({pairs}) a GROUP BY a.place ORDER BY a.place"
    )
    with duckdb.connect() as db:
        db.register(
            "numbered", everything.drop(columns=["tags", "look"]).assign(place=range(len(everything)))
        )
        return db.sql(query).df().iloc[:, 0].to_numpy(float, na_value=np.nan)


@pytest.mark.parametrize("formula", OF_OUTCOMES | OF_IMPRESSIONS)
def test_it_is_as_of_the_cut_off_in_history_as_in_a_window(world, formula):
    data, history, rows, everything, known, positive = world
    match, total = (OF_OUTCOMES | OF_IMPRESSIONS)[formula]
    expected = oracle(everything, match, total, known if formula in OF_OUTCOMES else "b.time", positive)

    expression = kit.parse(formula, data.schema)
    np.testing.assert_allclose(history[expression], expected[: len(history)], atol=2e-5)
    np.testing.assert_allclose(rows[expression], expected[-len(rows) :], atol=2e-5)
    assert np.nanstd(expected[-len(rows) :]) > 0 or "86400000 + 1" in known


def test_rates_of_a_user_of_entries_and_of_vectors_are_those_of_a_plain_loop(world):
    data, history, rows, everything, known, positive = world
    b = everything
    counts_from, positive_from = (
        duckdb.query_df(b.drop(columns=["tags", "look"]), "b", f"SELECT {each} FROM b").df().iloc[:, 0]
        for each in (known, positive)
    )
    looks = np.stack(b["look"]) / np.linalg.norm(np.stack(b["look"]), axis=1, keepdims=True)
    looks -= looks[: len(history)].mean(axis=0)
    prices = b["price"][: len(history)]
    prices = prices.clip(*prices.quantile([0.01, 0.99]))
    x = ((b["price"] - prices.mean()) / prices.std()).clip(-3, 3).fillna(0)

    for place in range(len(b) - len(rows), len(b), 17):
        a = b.iloc[place]
        is_known = (counts_from < a[CUTOFF]).to_numpy()
        excess = (b["label"] * (positive_from < a[CUTOFF]) - b["expected"]).to_numpy()

        def shrunk(chosen, less=0, is_known=is_known, excess=excess):
            return (excess[chosen & is_known] - less).sum() / ((chosen & is_known).sum() + 5)

        own, with_tag = (
            (b["user"] == a["user"]).to_numpy(),
            [b["tags"].map(lambda x, t=t: t in x).to_numpy() for t in a["tags"]],
        )
        liked = b[own & is_known & (b["label"] == 1) & (positive_from < a[CUTOFF])]
        last_styles = liked["style"][liked["time"] == liked["time"].max()]
        found = rows[kit.parse("last_liked_key(style, user)", data.schema)][place - len(b)]
        assert found in (set(last_styles) or {0})

        pull, information = x * excess, x**2 * b["expected"] * (1 - b["expected"])
        shared = pull[is_known].sum() / (information[is_known].sum() + 5)
        own_slope = (pull - shared * information)[own & is_known].sum() / (
            information[own & is_known].sum() + 5
        )
        expected = {
            "slope(price, user)": own_slope * x[place],
            "pending(user)": (own & (b["time"] < a[CUTOFF])).sum() - (own & is_known).sum(),
            "rate(user & style)": shrunk(own & (b["style"] == a["style"]).to_numpy(), shrunk(own)),
            "entry_rate(tags, user)": np.mean([shrunk(own & each, shrunk(each)) for each in with_tag]),
            "affinity(look, user)": shrunk(own, excess=excess * (looks @ looks[place])),
        }
        for formula, value in expected.items():
            found = rows[kit.parse(formula, data.schema)][place - len(b)]
            assert found == pytest.approx(value, abs=1e-4), formula


def test_each_outcome_has_its_own_delay(tmp_path):
    data = frozen(tmp_path, feedback=FUNNEL)
    history = data.schema.mark(data.history("test").to_pandas())
    a = history.iloc[-1]
    for outcome, arrival in (
        ("dwell", (history[SHOWN] // 86_400_000 + 1) * 86_400_000),
        ("bought", history[SHOWN]),
    ):
        known = history[(history["item"] == a["item"]) & (arrival <= a[CUTOFF] - (outcome == "bought"))]
        values = (
            known[outcome] * ~(known["_at_bought"] >= a[CUTOFF]) if outcome == "bought" else known[outcome]
        )
        ranks = [
            ((history[outcome] < each).mean() + (history[outcome] <= each).mean()) / 2 for each in values
        ]
        found = Timeline(history)[kit.parse(f"outcome_level(item, {outcome})", data.schema)][-1]
        assert found == pytest.approx((np.array(ranks) - 0.5).sum() / (len(ranks) + 5), abs=0.003)


def test_a_late_outcome_is_the_last_outcome_only_once_it_has_arrived(tmp_path):
    data = frozen(tmp_path, feedback=FUNNEL)
    history = data.schema.mark(data.history("test").to_pandas())
    found = Timeline(history)[kit.parse("last_outcome(user, bought)", data.schema)]

    bought = history[history["bought"] == 1]
    first_arrival = history["user"].map(bought.groupby("user")["_at_bought"].min())
    np.testing.assert_array_equal(found, np.where(first_arrival < history[CUTOFF], 1, np.nan))
    assert 0.1 < np.isnan(found).mean() < 0.9


def test_blocks_that_compute_a_formula_themselves_get_it_stale(tmp_path):
    data = frozen(tmp_path)
    history = data.schema.mark(data.history("test").to_pandas())
    formula = kit.parse("positives(session)", data.schema)
    assert (
        np.nanmean(Timeline(history)[formula])
        > 1
        > 0.1
        > np.nanmean(Timeline(history.drop(columns=CUTOFF))[formula])
    )


@pytest.mark.parametrize("total", [SUM, EXTREME, Total(3.0)])
def test_a_running_total_is_that_of_its_keys_earlier_events(total):
    rng = np.random.default_rng(0)
    key, at = rng.zipf(1.5, 700) % 9, rng.integers(50, size=700)
    values = np.column_stack([rng.integers(20, size=700), rng.normal(size=700)])
    events = SortedEvents(key, at)
    found = events.running(total, values)[events.places(events.code_of(key), at)]
    for row in range(0, 700, 7):
        earlier = values[(key == key[row]) & (at < at[row])]
        np.testing.assert_allclose(found[row], total.by_code(np.zeros(len(earlier), int), earlier, 1)[0])


def test_daily_outcomes_arrive_at_the_local_midnight_also_when_the_clocks_change():
    shown = (
        pd.to_datetime(["2024-03-30 22:59:59", "2024-03-30 23:00:00"])
        .as_unit("ms")
        .astype("int64")
        .to_numpy()
    )
    known = Feedback({"label": "daily"}, "Europe/Paris").known_from("label", shown) + 1
    assert pd.to_datetime(known, unit="ms").astype(str).tolist() == [
        "2024-03-30 23:00:00",
        "2024-03-31 22:00:00",
    ]
