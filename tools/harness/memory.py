"""Follows the memory of a running client and of its runners."""

from contextlib import suppress
from threading import Event, Thread
from typing import Final, Self

import psutil

_PERIOD_SECONDS: Final = 0.5


class MemoryWatch:
    """Sampled peaks. That of the client takes in its reader process."""

    def __init__(self, client: int) -> None:
        self.client_mib = 0
        self.runner_mib = 0
        self._client = psutil.Process(client)
        self._done = Event()
        self._thread = Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._done.wait(_PERIOD_SECONDS):
            with suppress(psutil.Error):  # a process ended between two looks
                self._sample()

    def _sample(self) -> None:
        client = self._client.memory_info().rss
        for child in self._client.children(recursive=True):  # a Celery worker has runners too
            size = child.memory_info().rss
            if "worker.runner.main" in child.cmdline():
                self.runner_mib = max(self.runner_mib, size >> 20)
            elif child.ppid() == self._client.pid:
                client += size
        self.client_mib = max(self.client_mib, client >> 20)
