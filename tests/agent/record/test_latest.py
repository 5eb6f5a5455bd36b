import json
import os

import pytest

from agent.record.ledger import FILE, Ledger, open_run, recency
from agent.shipping.previous import earlier_run
from frozen.errors import AssayError
from tests.agent.present import runs
from tests.agent.record.ledgers import add, finish, started
from tests.candidates import write_shop


def test_the_latest_run_is_the_one_written_to_last_whatever_the_files_times_say(tmp_path):
    older, newer = runs.sealed(tmp_path / "runs/b"), runs.finished(tmp_path / "runs/a")
    os.utime(newer.folder / FILE, (0, 0))
    assert open_run(tmp_path, None).start.name == "a"
    finish(older)
    assert open_run(tmp_path, None).start.name == "b"

    with (older.folder / FILE).open("a") as file:
        file.write("{\n")
    with pytest.raises(AssayError, match="is damaged"):
        open_run(tmp_path, None)


def test_ledgers_with_no_times_go_by_their_test_windows_and_looks_and_come_before_the_others(tmp_path):
    for name, end, look in [("c", "2024-03-11", 1), ("b", "2024-03-18", 1), ("a", "2024-03-18", 2)]:
        start = {"kind": "start", "manifest": {"windows": {"test": {"end": end}}}}
        lines = [start, {"kind": "finish", "final": {"look": look}}]
        (tmp_path / name).mkdir()
        (tmp_path / name / FILE).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    started(tmp_path / "0")
    assert [folder.name for folder in sorted(tmp_path.iterdir(), key=recency)] == ["c", "b", "a", "0"]


def test_from_latest_takes_only_a_run_of_the_same_data_set(tmp_path):
    ours, spec = Ledger(tmp_path / "runs/next"), str(write_shop(tmp_path / "logs"))
    manifest = started(tmp_path / "template").start.manifest

    def finished(run, **changes):
        ledger = started(tmp_path / "runs" / run, start={"manifest": manifest.model_copy(update=changes)})
        add(ledger, 0.002)
        finish(ledger)

    finished("namesake", item_column="film")
    assert earlier_run(tmp_path, "latest", ours, spec) is None
    finished("shop")
    newer = manifest.windows["test"].model_copy(update={"end": "2025-01-01"})
    finished("news", name="news", windows={"test": newer})
    assert earlier_run(tmp_path, "latest", ours, spec).start.name == "shop"
