"""How long a client waits out an outage of the service, and when it warns of it."""

import math
import os
import time
from collections.abc import Callable
from typing import Final

from scheduler_core.errors import InputError
from worker.errors import ServiceError

VARIABLE: Final = "GCNSCHED_PATIENCE"
_DEFAULT_SECONDS: Final = 30.0
_QUIET_SECONDS: Final = 2.0  # workers that were started along with the client appear by then


class OutageDeadline:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.seconds = _read_seconds()
        self._warn = warn
        self._since: float | None = None
        self._warned = False

    def clear(self) -> None:
        """Stops the clock: the trouble is over, or the run moves in spite of it."""
        self._since = None
        self._warned = False

    def note_trouble(self, trouble: str, factor: int = 1) -> None:
        """Keeps the clock running. Raises ServiceError after `factor` times the deadline."""
        now = time.monotonic()
        if self._since is None:
            self._since = now
        limit = self.seconds * factor
        if now - self._since >= limit:
            raise ServiceError(trouble)
        if now - self._since >= _QUIET_SECONDS and not self._warned:
            self._warn(f"{trouble} (waiting up to {limit:g} s)")
            self._warned = True


def _read_seconds() -> float:
    try:
        seconds = float(os.environ.get(VARIABLE) or _DEFAULT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InputError(f"{VARIABLE} must be a positive number of seconds")
    return seconds
