"""Telling Redis that we are alive while the calling thread is busy."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from worker.errors import ServiceError


@contextmanager
def heartbeat(beat: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `beat` from a thread every so often. A beat that Redis misses is simply lost."""
    finished = threading.Event()

    def keep_beating() -> None:
        while not finished.wait(seconds):
            with suppress(ServiceError):
                beat()

    threading.Thread(target=keep_beating, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        finished.set()
