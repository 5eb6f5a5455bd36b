import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agent.research.providers import Outage, Reply, connect
from agent.research.providers.command import Command
from agent.research.providers.contract import EMPTY, CallLimits
from frozen.errors import AssayError
from tests.agent.research.providers.servers import KEY, SCHEMA


def shell(script, **limits):
    return Command(shlex.join(["sh", "-c", script]), None, CallLimits(**limits))


def wait_for_death(pid):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for _ in range(1000):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            with suppress(psutil.TimeoutExpired):
                process.wait(0.01)
        return False
    return True


def test_the_program_reads_the_prompt_and_schema():
    prompt = "é $(no shell) " * 20_000
    got = connect("command", None, None, "cat").complete(prompt, SCHEMA)
    assert json.loads(got.text) == {"prompt": prompt, "schema": SCHEMA}


def test_tokens_are_estimated_and_no_shell_reads_the_command():
    got = connect("command", "mine", None, "printf %s $HOME;ls").complete("p" * 38, {})
    assert got == Reply(text="$HOME;ls", model="mine", input_tokens=10, output_tokens=2, estimated=True)


def test_the_program_starts_in_an_empty_folder_that_is_then_removed():
    (folder,) = shell("pwd; ls -A").complete("", {}).text.splitlines()
    assert Path(folder).parent.name.startswith("assay-command-")
    assert not Path(folder).exists()


def test_a_script_beside_the_user_is_found(tmp_path, monkeypatch):
    (tmp_path / "ask.sh").write_text("echo found")
    monkeypatch.chdir(tmp_path)
    assert connect("command", None, None, "sh ask.sh").complete("", {}).text == "found\n"


def test_silence_is_an_empty_reply():
    assert shell("true").complete("", {}).problem == EMPTY


def test_a_missing_program_fails_the_check(tmp_path):
    provider = connect("command", None, None, shlex.quote(str(tmp_path / "absent")))
    with pytest.raises(AssayError, match="absent was not found"):
        provider.check()
    with pytest.raises(AssayError, match="cannot be started"):
        provider.complete("", {})


def test_a_failing_program_is_retried_and_its_key_is_hidden(waits):
    provider = shell('echo "bad key $OPENAI_API_KEY" >&2; exit 3', sleep=waits.append)
    with pytest.raises(Outage, match=r"status 3: bad key \[\w+_API_KEY\]") as raised:
        provider.complete("", {})
    assert KEY not in str(raised.value)
    assert waits == [2, 4, 8, 16, 32]


def test_a_timeout_kills_the_process_tree(tmp_path):
    pids = tmp_path / "pids"
    detach = "import os, time; os.setsid(); time.sleep(60)"
    script = f"""
        exec > {shlex.quote(str(pids))}
        (sleep 60 & echo $!)
        {shlex.quote(sys.executable)} -S -c '{detach}' & echo $!
        echo $$; wait
    """
    with pytest.raises(Outage, match="no reply in 1 s"):
        shell(script, timeout=1).complete("", {})
    assert [wait_for_death(int(pid)) for pid in pids.read_text().split()] == [True] * 3


def test_a_child_left_behind_neither_delays_the_reply_nor_survives():
    assert wait_for_death(int(shell("sleep 600 & echo $!").complete("", {}).text))
