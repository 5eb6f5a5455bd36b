"""A real Dask cluster on the loopback address."""

import contextlib
import socket
import subprocess
import sys

import psutil

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@contextlib.contextmanager
def local_cluster(code, scratch, size):
    """The scheduler's address, and its workers, which import from `code`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def start(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *LOOPBACK]
        return psutil.Popen(command, cwd=code, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    address = f"tcp://127.0.0.1:{port}"
    scheduler = start("scheduler", "--port", str(port))
    options = ("--nthreads", "1", "--no-nanny", "--local-directory", str(scratch))
    workers = [start("worker", address, *options) for _ in range(size)]
    try:
        yield address, workers
    finally:
        for process in (*workers, scheduler):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def is_busy(worker):
    return len(worker.children(recursive=True)) > 1
