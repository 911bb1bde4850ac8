"""Faults on demand, to test what happens around a function that crashes or hangs.

`GCNSCHED_FAULTS=crash=f,hang=g` is read from the runner's own environment, so a submission
cannot set it.
"""

import os
import signal
import time
from typing import Final

from scheduler_core.dag.pressure_query import CORRUPTED_FUNCTIONS

_VARIABLE: Final = "GCNSCHED_FAULTS"
_MIB: Final = 1 << 20


class Faults:
    def __init__(self) -> None:
        entries = (entry.partition("=") for entry in os.environ.get(_VARIABLE, "").split(","))
        self._planted = {function: fault for fault, _, function in entries}

    def strike(self, function: str) -> None:
        fault = self._planted.get(function)
        if fault == "corrupt-diff":
            CORRUPTED_FUNCTIONS.add(function)
        if fault == "crash":
            signal.raise_signal(signal.SIGSEGV)
        if fault == "raise":
            raise RuntimeError("planted fault")
        while fault == "hang":
            time.sleep(1)
        hoard = []
        while fault == "memory":
            hoard.append(bytes(64 * _MIB))
