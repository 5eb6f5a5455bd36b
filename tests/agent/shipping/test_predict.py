"""What `predict` sends to the script that scores, and what it makes of the answer."""

import json
from contextlib import nullcontext

import pytest

from agent.shipping import predict
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.serving.predict import Request
from tests.agent.shipping.runs import trained

REQUEST_OF_0_1_0 = {"run", "dataset", "rows", "out", "header", "columns", "outcomes", "log_rows", "runner"}


@pytest.fixture
def model(tmp_path):
    return trained(tmp_path)


@pytest.fixture
def score_with(model, monkeypatch):
    """Score under a version of frozen/ whose script is this source."""

    def score(source):
        code = model.home / "code"
        write_atomic(code / predict.SCRIPT, f"import sys\n{source}".encode())
        monkeypatch.setattr(predict, "pinned_code", lambda *_: nullcontext(code))
        return predict._score(
            model, model.home / "rows.csv", model.home / "out.csv", model.spec, model.dataset
        )

    return score


def test_the_request_suits_todays_script_and_the_first_versions(model, score_with):
    rows, [sent] = score_with("print(sys.stdin.read()); print(7)")
    request = Request.model_validate_json(sent)
    assert rows == 7 and request.header == ["row_id", "user_id", "item_id", "score"]
    assert request.spec.log == model.spec.log and request.portfolio.members == model.portfolio.members
    assert set(json.loads(sent)) >= REQUEST_OF_0_1_0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sys.exit('assay: the file has no rows')", "^the file has no rows$"),
        ("1 / 0", "(?s)^scoring ended with status 1: .*ZeroDivisionError"),
    ],
)
def test_a_failure_of_the_script_is_one_message(score_with, source, message):
    with pytest.raises(AssayError, match=message):
        score_with(source)


@pytest.mark.parametrize(
    ("header", "is_ours"),
    [("row_id,u,i,score", True), ("row_id,u,i,score,page", True), ("row_id,u,i,time", False), ("u,i", False)],
)
def test_only_a_file_of_scores_counts_as_an_earlier_output(header, is_ours):
    assert predict._is_of_scores(header.split(",")) == is_ours


def test_kept_columns_are_appended_as_they_were_spelt(tmp_path):
    file = tmp_path / "scores.csv"
    file.write_text('row_id,user\n0,"a,b"\n1,007\n')
    predict._append(file, [("page",), ('say "hi"',), (None,)])
    assert file.read_text() == 'row_id,user,page\n0,"a,b","say ""hi"""\n1,007,\n'
