"""What a pool says when its real Dask scheduler, on the loopback address, fails it."""

import time

import psutil
import pytest

from frozen.errors import AssayError
from frozen.paths import CODE
from frozen.training import pools
from tests.cluster import local_cluster

pytestmark = pytest.mark.slow


def scheduler_at(address):
    port = address.rpartition(":")[2]
    children = psutil.Process().children()
    [found] = [child for child in children if port in (child.as_dict(["cmdline"])["cmdline"] or [])]
    return found


def test_a_killed_scheduler_is_named_as_the_cause(tmp_path):
    with (
        local_cluster(CODE, tmp_path, 1) as (address, _),
        pools.open_cluster(address) as pool,
    ):
        assert pool.result(pool.submit(abs, -1)) == 1
        running = pool.submit(time.sleep, 60)
        scheduler_at(address).kill()

        with pytest.raises(AssayError, match=f"the Dask scheduler at {address} was lost"):
            pool.result(running)
        with pytest.raises(AssayError, match="was lost"):
            pool.result(pool.submit(abs, -1))


def test_a_scheduler_with_no_workers_is_told_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "WITHOUT_WORKERS_S", 0.5)
    with (
        local_cluster(CODE, tmp_path, 0) as (address, _),
        pytest.raises(AssayError, match=r"has had no workers for 0\.5 s"),
        pools.open_cluster(address),
    ):
        pass
