import os
from pathlib import Path

import pytest
from hypothesis import settings

from agent.research.dvc_lab import fork_servers
from frozen import forkserver
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.runner import jail
from tests.candidates import write_shop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Where there is no sandbox, a test that fails for lack of one is skipped. In CI it stays a failure."""
    report = yield
    lacks_sandbox = jail.level() != jail.CONFINED and not os.environ.get("CI")
    if (
        report.failed
        and lacks_sandbox
        and ("cannot confine blocks" in report.longreprtext or "sandbox" in item.keywords)
    ):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "this machine has no sandbox")
    return report


@pytest.fixture(scope="session")
def servers():
    with fork_servers() as folder:
        yield folder


@pytest.fixture(autouse=True)
def warm_workers(request, servers, monkeypatch):
    """As in a run. The slow tests start their workers afresh, as a hand-typed experiment does."""
    if "slow" not in request.keywords:
        monkeypatch.setenv(forkserver.VARIABLE, servers)


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds kuairand-pure-14d/ and movietweetings/."""
    if not os.environ.get("ASSAY_DATA"):
        pytest.skip("set ASSAY_DATA to the folder that holds the real logs")
    return Path(os.environ["ASSAY_DATA"]).resolve()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The small log of tests/candidates.py, frozen."""
    folder = tmp_path_factory.mktemp("shop")
    freeze(load_spec(write_shop(folder)), folder / "frozen")
    return Dataset(folder / "frozen")


@pytest.fixture(scope="session")
def kuairand(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kuairand")
    freeze(load_spec(real_data / "kuairand-pure-14d/dataset.yaml"), folder)
    return Dataset(folder)
