"""An exported folder as an MLflow model, through MLflow's own loading and `invocations`."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mlflow import pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import scoring_server
from mlflow.types import ColSpec, Schema
from packaging.requirements import Requirement

from agent.shipping import folder
from agent.shipping.fitting import fit_into
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import Spec, load_spec
from frozen.params import Runner
from frozen.records.portfolio import Blend
from frozen.serving import bundle, loader
from frozen.training.queue import Queue
from tests.candidates import candidate, shop_log, write_shop
from tests.frozen.serving.reading import Reader

pytestmark = pytest.mark.filterwarnings("ignore:Column .* has values that are mostly unseen")
LONG_ID = 1_234_567_890_123_456_789
CONTEXT = {"shelf": "category", "device.os": "category", "cost": "number", "posted": "time"}
CONTEXT |= {"tags": "list", "Sound": "vector", "query": "text"}
EVERY_CELL_COUNTS = candidate(
    score='x["score"] = sum(rows[name].fillna(0).to_numpy() % 1009 for name in '
    '("user", "item", "time", "shelf", "device_os", "cost", "price"))'
)
ROWS = pd.DataFrame(
    {
        "user_id": pd.Series([LONG_ID + 1, LONG_ID + 2], dtype=object),
        "item_id": ["i1", "i2"],
        "shown_at": [1_710_115_200, 1_710_115_260],
        "shelf": [1, 2],
        "device.os": ["ios", "web"],
        "cost": [1.5, 2.5],
        "posted": "2024-02-01 10:00:00",
        "tags": "a|b",
        "Sound": [[1.0, 2.0]] * 2,
        "query": "shoes",
    }
)
FRAMES = {
    "plain": ROWS,
    "ids and categories as text": ROWS.astype({"user_id": str, "shelf": str}),
    "times as text": ROWS.assign(shown_at=["2024-03-11 00:00:00", "2024-03-11T01:01:00+01:00"]),
    "nulls": ROWS.assign(
        **{name: pd.Series([LONG_ID + 1, None], dtype=object) for name in ("user_id", "shelf")}
    ),
    "extra columns": ROWS.assign(clicked=1, page="home"),
    "a side column": ROWS.assign(price=pd.Series([99, None], dtype=object)),
    "other spellings": ROWS.rename(columns={"user_id": "User ID", "shelf": "SHELF"}).assign(Price=99),
    "a struct": ROWS.drop(columns="device.os").assign(device=[{"os": "ios"}, {"os": "web"}]),
}
BODIES = [
    ("dataframe_records", "records"),
    ("dataframe_split", "split"),
    ("inputs", "records"),
    ("inputs", "list"),
    ("instances", "records"),
]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    home = tmp_path_factory.mktemp("export")
    log = shop_log(120).assign(user_id=lambda log: LONG_ID + pd.factorize(log.user_id)[0])
    log = log.assign(
        **{"device.os": "ios"}, cost=1.5, posted="2024-02-01", tags="a|b", Sound="1|2", query="shoes"
    )
    pd.DataFrame({"item_id": [f"i{at}" for at in range(40)], "price": range(40)}).to_csv(home / "items.csv")
    items = {"file": "items.csv", "columns": {"price": "number"}}
    spec = load_spec(write_shop(home, log, context=CONTEXT, items=items))
    manifest, data = freeze(spec, home / "frozen"), Dataset(home / "frozen")

    runner = Runner(seeds=2)
    fit_into(home / "fits", [EVERY_CELL_COUNTS], data.history("test"), data.sides(), Queue(data, runner))
    member = {"weight": 1, "scale": 1}
    blend = Blend.model_validate({"fusion": "score", "members": {EVERY_CELL_COUNTS.hash: member}})
    trained = SimpleNamespace(
        name="shop", spec=spec, manifest=manifest, runner=runner, candidate=lambda _: EVERY_CELL_COUNTS
    )
    folder.write(home / "model", trained, blend, home / "fits")
    return home / "model"


@pytest.fixture(scope="module")
def described(export):
    return bundle.Bundle.model_validate_json((export / bundle.FILE).read_bytes())


@pytest.fixture(scope="module")
def model(export):
    return loader.load(export)


@pytest.fixture(scope="module")
def served(export):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_TRACKING_URI", (export.parent / "mlruns").as_uri())  # or it makes ./mlruns
        yield pyfunc.load_model(str(export))


def post(served, body, content_type="application/json"):
    answer = scoring_server.invocations(body, content_type, served, served.metadata.get_input_schema())
    return json.loads(answer.response)["predictions"]


@pytest.mark.parametrize(("key", "orient"), BODIES)
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_the_server_scores_whatever_python_scores(model, served, frame, key, orient):
    assert post(served, json.dumps({key: frame.to_dict(orient)})) == model.score(frame).tolist()


def test_the_private_functions_that_the_loader_wraps_exist():
    assert hasattr(pyfunc, loader.ENFORCER)
    assert hasattr(scoring_server, loader.PARSER) and hasattr(scoring_server, loader.CSV_PARSER)


def test_the_server_reads_csv(model, served):
    frame = FRAMES["other spellings"]
    assert post(served, frame.to_csv(index=False), "text/csv") == model.score(frame).tolist()


def test_a_missing_column_is_named(served):
    with pytest.raises(MlflowException, match="has no column 'shelf'"):
        post(served, json.dumps({"dataframe_records": ROWS.drop(columns="shelf").to_dict("records")}))


def test_the_signature_names_the_columns_and_the_score(export):
    signature = Model.load(str(export)).signature
    assert signature.inputs.required_input_names() == list(ROWS)
    assert signature.inputs.optional_input_names() == ["price"]
    assert signature.outputs == Schema([ColSpec("double", "score")])


def test_another_model_in_the_process_keeps_its_signature_enforced(served):
    with pytest.raises(MlflowException, match="missing inputs"):
        getattr(pyfunc, loader.ENFORCER)(ROWS, Schema([ColSpec("double", "absent")]), "mlflow.sklearn")


def test_the_example_is_scored_from_python_and_by_the_server(export, model, served):
    example = pd.DataFrame(**json.loads((export / "input_example.json").read_text()))
    pd.testing.assert_frame_equal(served.input_example, example)
    scores = post(served, (export / "serving_input_example.json").read_text())
    assert scores == model.score(example).tolist() and np.isfinite(scores).all()


@pytest.mark.parametrize(
    "keys",
    [
        {"time_format": "nanoseconds", "decimal": ",", "list_separator": " ", "group": "request"},
        {"time_format": "%d/%m/%y %I:%M %p", "day": "date", "day_format": "%-d %b %Y"},
        {"time_format": "%Y-%m-%dT%H:%M:%S.%gZ", "time_zone": "Asia/Kolkata", "day": "date"},
        {"time_format": "%Y%m%d %H%M%S%z", "time_is": "acted"},
        {"time_format": "%Y-%m-%d %H:%M:%S %Z"},
        {"time_format": "%d.%m.%Y", "day": "shown_at", "day_format": "%d.%m.%Y"},
        {"day": "shown_at"},
        {"context": CONTEXT | {"item_id": "number", "shown_at": "number"}, "group": "user_id"},
    ],
    ids=str,
)
def test_the_example_follows_the_specs_reading_rules(export, described, tmp_path, keys):
    spec = Spec.model_validate(described.spec.model_dump() | keys)
    described = described.model_copy(update={"spec": spec})
    folder.write_for_mlflow(tmp_path, described, "cpu")

    example = pd.DataFrame(**json.loads((tmp_path / "input_example.json").read_text()))
    rows = Reader(described, export / "serving").read(example, None).table
    assert set(pd.to_datetime(rows["time"], unit="ms").dt.strftime("%F")) == {"2030-01-15"}
    assert rows["item"].nunique() == 2 and rows["cost"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("device", "platform", "build"), [("cpu", "linux", "+cpu"), ("cpu", "darwin", ""), ("cuda", "linux", "")]
)
def test_the_requirements_bring_zones_and_no_needless_cuda(described, tmp_path, device, platform, build):
    folder.write_for_mlflow(tmp_path, described.model_copy(update={"packages": {"torch": "2.13.0"}}), device)
    lines = (tmp_path / "requirements.txt").read_text().splitlines()
    listed = [Requirement(line) for line in lines if not line.startswith("--")]
    needed = [each for each in listed if not each.marker or each.marker.evaluate({"sys_platform": platform})]
    assert [f"{each.name}{each.specifier}" for each in needed][:2] == [f"torch==2.13.0{build}", "tzdata"]
