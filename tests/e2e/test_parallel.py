"""Two experiments in flight: on this machine, killed and resumed, and on a cluster that loses a worker."""

import json
import os
import signal
import subprocess
import time

import pytest

from agent.library import adopt
from agent.record.ledger import Ledger
from tests.cluster import is_busy, local_cluster
from tests.e2e.workspaces import ENVIRONMENT, call, decisions, make, shown

pytestmark = pytest.mark.slow
RUN = ["assay", "run", "--parallel", "2", "--max-experiments", "4"]
START = adopt("linear").model_copy(update={"params": {"loss": "pairwise"}})


def submission(home):
    return (home / "runs/shop/submission.csv").read_bytes()


def started_until(home, has_come):
    agent = subprocess.Popen(RUN, cwd=home, env=ENVIRONMENT, start_new_session=True)
    while not has_come():
        assert agent.poll() is None, "the run ended too soon"
        time.sleep(0.02)
    return agent


def in_flight(home):
    try:
        return [attempt["number"] for attempt in json.loads((home / "runs/shop/in_flight.json").read_bytes())]
    except FileNotFoundError:
        return []


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    home = make(tmp_path_factory.mktemp("calm") / "home", blocks=START)
    call(home, *RUN)
    return home


def test_each_is_a_dvc_experiment_and_a_killed_run_ends_the_same(calm, tmp_path):
    assert set(shown(calm)) == {"shop-01", "shop-02", "shop-03", "shop-04", "shop-final"}
    assert Ledger(calm / "runs/shop").experiments[1].notes.parent == "baseline"

    home = make(tmp_path / "home", blocks=START)
    for numbers, kill in (([1, 2], os.killpg), ([3, 4], os.kill)):
        agent = started_until(home, lambda numbers=numbers: in_flight(home) == numbers)
        time.sleep(1)
        kill(agent.pid, signal.SIGKILL)
        agent.wait()
    call(home, *RUN)
    assert (decisions(home), submission(home), in_flight(home)) == (decisions(calm), submission(calm), [])


def test_a_cluster_that_loses_a_worker_halfway_gives_the_same_ledger_and_submission(calm, tmp_path):
    home = make(tmp_path / "home", blocks=START)
    with local_cluster(home, tmp_path, 3) as (address, workers):
        params = home / "params.yaml"
        params.write_text(params.read_text().replace("seeds: 2", f"seeds: 2\n  scheduler: {address}"))

        def are_both_training():
            logs = [home / ".assay" / name for name in ("dvc.log", "dvc-2.log")]
            stages = [log.read_text().rpartition("Running stage ")[2] for log in logs if log.exists()]
            return [stage.startswith("'validate'") for stage in stages] == [True, True]

        agent = started_until(home, are_both_training)
        while not (3 in in_flight(home) and (busy := [*filter(is_busy, workers)])):
            assert agent.poll() is None, "the run ended before a worker could be killed"
            time.sleep(0.02)
        busy[0].kill()
        assert agent.wait() == 0

    ours, theirs = (Ledger(each / "runs/shop").experiments for each in (home, calm))
    assert [(each.result, each.portfolio) for each in ours] == [
        (each.result, each.portfolio) for each in theirs
    ]
    assert submission(home) == submission(calm)
