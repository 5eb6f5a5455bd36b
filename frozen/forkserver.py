"""Starting Python in milliseconds, as a fork of a server that has done the imports.

A run starts DVC, six stages and five workers for each experiment, and importing took most of their time.
A server holds libraries and nothing else: it never reads a request, and each child gets its own folder,
environment and streams. Servers exist only during a run, whose agent names their folder in `VARIABLE`.
Without one, or if one fails, the caller starts Python as usual. This module imports little, to be quick.
"""

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import sys
import zlib
from collections.abc import Mapping, Sequence

VARIABLE = "ASSAY_WARM"
OWNER = "owner"
"""The file in that folder which the agent keeps locked for as long as it lives."""
CPU = "cpu"
"""The file in that folder which has a line for each server's imports and for each child that has ended."""
LONGEST_REQUEST = 1 << 20


class Child:
    """A process in a session of its own. It is killed if this object is closed, or if its holder dies."""

    def __init__(self, connection: socket.socket, pid: int) -> None:
        self._connection = connection
        self.pid = pid
        self.returncode: int | None = None

    def wait(self, seconds: float | None = None) -> int | None:
        """Return the exit code, or None if the process has not ended in that time."""
        if self.returncode is None and select.select([self._connection], [], [], seconds)[0]:
            self.returncode = int(self._connection.recv(16) or -signal.SIGKILL)
        return self.returncode

    def close(self) -> None:
        self._connection.close()


def start(
    folder: str | None,
    imports: Sequence[str],
    arguments: Sequence[str],
    environment: Mapping[str, str],
    streams: Sequence[int],
    cwd: str = ".",
    flags: Sequence[str] = (),
) -> Child | None:
    """`python FLAGS ARGUMENTS` with these three streams, from the server for `imports`; or None."""
    if not folder:
        return None
    address = f"{folder}/{zlib.crc32(repr([imports, flags]).encode())}"
    request = {"arguments": arguments, "environment": dict(environment), "cwd": os.path.abspath(cwd)}

    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with contextlib.suppress(OSError, ValueError):
        with open(f"{address}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if connection.connect_ex(address):
                _start_server(address, [*flags, "-P", __file__, folder, *imports], environment)
                connection.connect(address)
        socket.send_fds(connection, [json.dumps(request).encode()], streams)
        return Child(connection, int(connection.recv(16)))
    connection.close()
    return None


def cpu_seconds(folder: str) -> float:
    """Return the CPU time of the folder's servers and of their ended children, which no caller waits for."""
    with contextlib.suppress(FileNotFoundError), open(f"{folder}/{CPU}") as lines:
        return sum(map(float, lines))
    return 0


def _count_cpu(folder: str) -> None:
    """Add the time of this process, and of the children that it has waited for."""
    with contextlib.suppress(OSError), open(f"{folder}/{CPU}", "a") as file:
        file.write(f"{sum(os.times()[:4]):.2f}\n")


def _start_server(address: str, arguments: list[str], environment: Mapping[str, str]) -> None:
    """Start a server. Its socket listens from now on, so that requests wait for its imports."""
    import subprocess

    with contextlib.suppress(FileNotFoundError):
        os.unlink(address)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        listener.listen(128)
        server = subprocess.Popen(
            [sys.executable, *arguments],
            env=environment,
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    server.returncode = 0  # it outlives this process, which is no cause for a warning


def _serve(folder: str, imports: list[str]) -> socket.socket:
    """Accept requests for ever. Return only in a fork, with the connection of one request."""
    import gc
    import importlib
    import pathlib

    gc.disable()
    sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1]))
    for name in imports:
        importlib.import_module(name)
    del sys.path[0]
    gc.freeze()  # or each fork's first collection would copy every page
    gc.enable()
    _count_cpu(folder)

    listener, owner = socket.socket(fileno=os.dup(0)), pathlib.Path(folder, OWNER).open()  # noqa: SIM115
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        if select.select([listener], [], [], 1)[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                listener.close()
                owner.close()
                return connection
            connection.close()
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(owner, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os._exit(0)


def _become_the_child(folder: str, connection: socket.socket) -> list[str]:
    """Return the request's arguments in a further fork. This one stays to tell how that ended."""
    message, streams, _, _ = socket.recv_fds(connection, LONGEST_REQUEST, 3)
    request = json.loads(message)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)

    pid = os.fork()
    if pid:
        _watch(pid, connection, folder)
    os.setsid()
    connection.send(b"%d" % os.getpid())
    connection.close()

    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    return list(request["arguments"])


def _watch(pid: int, connection: socket.socket, folder: str) -> None:
    import threading

    def kill_when_abandoned() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(OSError):
                kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _count_cpu(folder)
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        connection.send(b"%d" % code)
    os._exit(0)


def _run(arguments: list[str]) -> None:
    import runpy

    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, os.getcwd())
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    _run(_become_the_child(sys.argv[1], _serve(sys.argv[1], sys.argv[2:])))
