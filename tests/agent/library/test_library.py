"""The shipped models, fitted in this process on a small log with planted structure."""

from functools import cache
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from agent.library import FOLDER, MODELS, MOVES, REFERENCE, read_library, sources
from frozen import kit
from frozen.candidate import Candidate
from frozen.contracts import KEYS, SEEN, SIGNATURES, WORTH, Column, Context, Features, Role, Schema
from frozen.errors import AssayError
from frozen.guard import static
from frozen.runner.services import FitServices

SCHEMA = Schema(
    (
        Column("page", "category", "context"),
        Column("age", "number", "user"),
        Column("price", "number", "item"),
        Column("tags", "list", "item"),
    ),
    {"dwell": "number"},
)
QUICK = {"epochs": 2, "trees": 15}


def simulate(rows=3000):
    rng = np.random.default_rng(0)
    user, item, page = rng.integers(1, 61, rows), rng.integers(1, 41, rows), rng.integers(1, 4, rows)
    time = np.sort(rng.integers(0, 8 * 48, rows)) * 1_800_000
    dwell = rng.normal(size=41)[item] + rng.normal(size=61)[user] + page - 2 + rng.logistic(size=rows)
    return pd.DataFrame(
        {"user": user, "item": item, "group": user, "time": time, "day": time // 86_400_000}
        | {"page": page, "age": user / 2, "price": np.where(item % 9, item, np.nan)}
        | {
            "tags": [np.arange(1, 1 + i % 4) for i in item],
            "label": (dwell > 0).astype(np.int8),
            "dwell": dwell,
        }
    )


LOG = simulate()
HISTORY, WINDOW = LOG[LOG["day"] < 6], LOG[LOG["day"] >= 6].reset_index(drop=True)
ROWS = WINDOW.drop(columns=["label", "dwell"])


def block(model, name):
    return getattr(import_module(f"agent.library.{name}.{MODELS[model].blocks[name]}"), name)


def context(history=HISTORY, schema=SCHEMA, **params):
    return Context(schema, params, services=FitServices.without_cache(history, schema))


def fit(model, history=HISTORY, schema=SCHEMA, **params):
    ctx = context(history, schema, **QUICK | MODELS[model].params | params)
    torch.manual_seed(0)
    features = block(model, "build_features")(history, ctx)
    untrained, loss = block(model, "build_model")(features, ctx), block(model, "build_loss")(ctx)
    trained = block(model, "train")(untrained, loss, features, history, ctx)

    def score(rows):
        scores = block(model, "infer")(trained, features.transform(ctx.services.declared.attach(rows)), ctx)
        return block(model, "combine")(np.array([scores]), ctx)

    return SimpleNamespace(score=score, ctx=ctx)


fitted = cache(fit)
each_model = pytest.mark.parametrize("model", MODELS)
LEVERS = [(move.model or move.on, move.params) for move in MOVES if move.params] + [
    ("deepfm", {"attention": False}),
    ("deepfm", {"horizon": 4}),
    ("linear", {"crosses": False}),
    ("gbdt", {"sessions": False}),
    ("ease", {"strength": 0.0}),
    ("stack", {"trees": 1}),
]


def test_the_starting_blocks_are_the_librarys_fm(pytestconfig):
    assert Candidate.from_blocks(pytestconfig.rootpath / "blocks", {}).blocks == sources("fm")


def test_moves_name_real_models_and_every_block_file_is_used():
    assert all((move.model is None) != (move.on is None) for move in MOVES)
    assert {move.model or move.on for move in MOVES} | set(REFERENCE) == set(MODELS)
    assert len({move.name for move in MOVES}) == len(MOVES)
    used = {FOLDER / name / f"{model.blocks[name]}.py" for model in MODELS.values() for name in SIGNATURES}
    assert used == set(FOLDER.glob("*/*.py"))


@each_model
def test_a_model_passes_the_static_guard_and_reads_its_params(model):
    static.check(Candidate(blocks=sources(model), params=MODELS[model].params), SCHEMA)
    assert fitted(model).ctx.read >= MODELS[model].params.keys()
    assert fitted(model).ctx.curve


@each_model
def test_a_model_finds_planted_structure(model):
    metric = kit.metric(WINDOW)
    assert metric(fitted(model).score(ROWS)) > metric(np.zeros(len(ROWS))) + 0.15


@pytest.mark.parametrize(("model", "params"), LEVERS, ids=str)
def test_a_lever_changes_what_is_trained(model, params):
    before, after = fitted(model), fit(model, **params)
    assert after.ctx.read >= params.keys()
    order = [kit.ranks(ROWS["group"].to_numpy(), each.score(ROWS)) for each in (before, after)]
    assert (order[0] != order[1]).any()


@each_model
def test_one_seed_gives_one_model(model):
    assert np.array_equal(fit(model).score(ROWS), fitted(model).score(ROWS))


@each_model
def test_scores_ignore_later_rows_and_the_order_of_ties(model):
    early = ROWS[ROWS["time"] <= ROWS["time"].median()]
    shuffled = early.sample(frac=1, random_state=0).sort_values("time", kind="stable")
    expected = fitted(model).score(ROWS)[shuffled.index]
    assert fitted(model).score(shuffled.reset_index(drop=True)) == pytest.approx(expected, abs=1e-5)


@each_model
def test_a_rows_own_label_does_not_move_its_features(model):
    last = (HISTORY["day"] == HISTORY["day"].max()).to_numpy()
    before, after = (
        block(model, "build_features")(history, context(history, **MODELS[model].params)).train
        for history in (HISTORY, HISTORY.assign(label=HISTORY["label"] ^ last))
    )
    both = before.keys() & after.keys()  # labels may change what a scan finds
    assert [name for name in both if not np.array_equal(before[name][last], after[name][last], True)] == []


@each_model
def test_a_model_serves_one_day_of_a_bare_log_and_unseen_ids(model):
    history = HISTORY.loc[HISTORY["day"] == 0, [*KEYS, "label"]]
    rows = ROWS[list(KEYS)].assign(item=ROWS["item"] + 20, user=ROWS["user"] + 30)
    scores = fit(model, history, Schema((), {})).score(rows)
    assert scores.shape == (len(rows),)
    assert np.isfinite(scores).all()


def test_feedback_is_masked_in_training_as_it_is_in_scoring():
    day = np.array([0, 1, 2, 3, 4, 4])
    log = pd.DataFrame({"user": 1, "item": 1, "day": day, "time": day * 86_400_000 + np.arange(6)})
    ctx = Context(Schema((), {}), {"length": 3, "horizon": 2})
    features = block("deepfm", "build_features")(log[:4].assign(label=[1, 0, 1, 0]), ctx)
    padding, negative, positive, unknown = range(4)
    assert features.train["past states"][2:].tolist() == [
        [unknown, positive, padding],
        [unknown, negative, positive],
    ]
    scored = features.transform(log[4:].reset_index(drop=True))["past states"]
    assert scored.tolist() == [[negative, positive, negative], [unknown, negative, positive]]


@each_model
def test_a_model_takes_times_texts_and_vectors(model):
    def enriched(rows):
        vectors = [np.array([item % 3, np.nan if item == 1 else 1], np.float32) for item in rows["item"]]
        words = [np.arange(1, item % 9) for item in rows["item"]]
        return rows.assign(posted=rows["time"] - rows["price"], title=words, vector=vectors)

    kinds = {"posted": "time", "title": "text", "vector": "vector"}
    columns = (*SCHEMA.columns, *(Column(name, kind, "item") for name, kind in kinds.items()))
    scores = fit(model, enriched(HISTORY), Schema(columns, SCHEMA.outcomes)).score(enriched(ROWS))
    assert kit.metric(WINDOW)(scores) > kit.metric(WINDOW)(np.zeros(len(ROWS))) + 0.05


def test_a_role_is_data_and_a_name_does_not_override_it():
    train = dict.fromkeys(["price", "plain rate", "age"], np.zeros(1))
    features = Features(train, dict, roles={"age": Role.PLAIN, "plain rate": Role.PAST, "price": Role.PLAIN})
    assert (features.names(Role.PLAIN), features.names(Role.PAST)) == (["price", "age"], ["plain rate"])


@pytest.mark.parametrize(
    ("model", "roles"), [("linear", {Role.USER_CROSS}), ("blend", {Role.PLAIN, Role.PAST, Role.HINT})]
)
def test_a_copy_of_an_older_block_agrees_with_todays_on_roles(model, roles):
    features = block(model, "build_features")(HISTORY, context(expressions=["rate(item)"]))
    by_name_alone = Features(features.train, features.transform, features.sizes)
    assert set(features.roles.values()) == roles
    assert all(features.names(role) == by_name_alone.names(role) for role in roles)


def test_trees_bin_their_data_as_their_params_say():
    ctx = Context(SCHEMA, {"trees": 40})
    features = block("gbdt", "build_features")(HISTORY, ctx)
    settings = block("gbdt", "build_model")(features, ctx) | {"max_bin": 3}
    splits = block("gbdt", "train")(settings, "binary", features, HISTORY, ctx).trees_to_dataframe()
    assert splits.groupby("split_feature")["threshold"].nunique().max() <= 3


LOSSES = [(model, {}) for model in MODELS] + [lever for lever in LEVERS if "loss" in lever[1]]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "params"), LOSSES, ids=str)
def test_a_model_learns_what_is_chosen_once_seen_and_not_what_is_shown_on_top(model, params):
    rng, schema = np.random.default_rng(0), Schema((), {})
    rows = simulate(6000)[list(KEYS)].query("day < 6")
    # Even items are liked three times as often, but sit where they are seen an eighth as often.
    is_liked = rows["item"] % 2 == 0
    seen = np.where(is_liked, 1 / 8, 1)
    rows["label"] = (rng.random(len(rows)) < seen * np.where(is_liked, 0.75, 0.25)).astype(np.int8)

    def lead(history):
        scores = fit(model, history, schema, **params).score(ROWS)
        return scores[ROWS["item"] % 2 == 0].mean() - scores[ROWS["item"] % 2 == 1].mean()

    assert lead(rows.assign(**{SEEN: seen, WORTH: 1.0})) > 0 > lead(rows)


def test_a_batch_in_which_nothing_is_worth_anything_has_a_finite_loss():
    loss = block("fm", "build_loss")(Context(SCHEMA, {"loss": "bpr"}))
    assert loss(torch.zeros(len(HISTORY), 1), HISTORY.assign(**{SEEN: 1.0, WORTH: 0.0})).item() == 0


def test_a_move_that_names_a_missing_model_gets_a_message(tmp_path):
    (tmp_path / "models.yaml").write_text(
        (FOLDER / "models.yaml").read_text().replace("model: ease", "model: easy")
    )
    with pytest.raises(AssayError, match="the move 'ease' names the model 'easy', but `models` has fm"):
        read_library(tmp_path / "models.yaml")


def test_a_formula_is_learnt_if_any_part_of_it_estimates_an_effect():
    formulas = {
        "rate(item)": True,
        "2 * trend(item, 3)": True,
        "positives(user & item)": False,
        "hour()": False,
    }
    assert {text: kit.parse(text, SCHEMA).is_learnt for text in formulas} == formulas
