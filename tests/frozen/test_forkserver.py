import os
import subprocess
import sys

import psutil
import pytest

from agent.research.dvc_lab import fork_servers
from frozen import forkserver
from frozen.paths import CODE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="servers are only used on Linux")
SCRIPT = """
import os, sys
print(os.getcwd(), dict(os.environ).get("SAID"), sys.argv[1:], hasattr(sys.modules["decimal"], "touched"))
sys.modules["decimal"].touched = True
sys.exit(3)
"""


def start(servers, folder, script, imports=("decimal",), **environment):
    (folder / "script.py").write_text(script)
    with (folder / "out").open("wb") as out:
        arguments = [str(folder / "script.py"), "x"]
        return forkserver.start(servers, imports, arguments, environment, [out.fileno()] * 3, str(folder))


def test_each_child_has_the_imports_and_nothing_of_another_request(tmp_path):
    with fork_servers() as servers:
        for environment in ({"SAID": "first"}, {}):
            assert start(servers, tmp_path, SCRIPT, **environment).wait() == 3
            assert (tmp_path / "out").read_text() == f"{tmp_path} {environment.get('SAID')} ['x'] False\n"


def test_a_server_that_cannot_import_leaves_the_work_to_the_caller(tmp_path):
    with fork_servers() as servers:
        assert start(servers, tmp_path, SCRIPT, imports=["gone"]) is None


def test_children_and_servers_die_with_the_process_that_wanted_them(tmp_path, tmp_path_factory):
    (tmp_path / "sleep.py").write_text("import time; time.sleep(600)")
    owner = f"""
import time
from agent.research.dvc_lab import fork_servers
from frozen import forkserver
with fork_servers() as servers:
    child = forkserver.start(servers, [], [{str(tmp_path / "sleep.py")!r}], {{}}, [0, 1, 2])
    print(child.pid, flush=True)
    time.sleep(600)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path_factory.mktemp("t"))}  # a socket's path must be short
    with subprocess.Popen(
        [sys.executable, "-c", owner], cwd=CODE, env=environment, stdout=subprocess.PIPE
    ) as agent:
        child = psutil.Process(int(agent.stdout.readline()))
        family = [child, child.parent(), child.parent().parent()]
        agent.kill()
    _, alive = psutil.wait_procs(family, timeout=4)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
