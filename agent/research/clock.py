"""The time that a run takes, on the wall and on the processors. No decision but `max_hours` reads it."""

import os
import time

from agent.record.events import Event
from frozen import forkserver


class Clock:
    def __init__(self, servers: str = "") -> None:
        """`servers` is the folder of the run's fork servers, whose children are not this process's."""
        self._servers = servers
        self._wall, self._cpu = time.monotonic(), self._cpu_now()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._wall

    def charge(self, event: Event) -> None:
        """Give the event the time since the one before."""
        wall, cpu = time.monotonic(), self._cpu_now()
        event.seconds, event.cpu_seconds = round(wall - self._wall, 1), round(cpu - self._cpu, 1)
        self._wall, self._cpu = wall, cpu

    def _cpu_now(self) -> float:
        with_children = sum(os.times()[:4])
        return with_children + (forkserver.cpu_seconds(self._servers) if self._servers else 0)
