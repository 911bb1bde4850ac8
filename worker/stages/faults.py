"""Faults on demand, to test what happens around a function that crashes or hangs.

`GCNSCHED_FAULTS=crash=f,hang=g` is read from the runner's own environment, so a submission
cannot set it.
"""

import os
import signal
import time
from typing import Final

from scheduler_core.analysis.pressure import pack
from scheduler_core.dag.function_analysis import FunctionAnalysis

_VARIABLE: Final = "GCNSCHED_FAULTS"
_MIB: Final = 1 << 20


class Faults:
    def __init__(self) -> None:
        entries = (entry.partition("=") for entry in os.environ.get(_VARIABLE, "").split(","))
        self._planted = {function: fault for fault, _, function in entries}

    def strike(self, analysis: FunctionAnalysis) -> None:
        fault = self._planted.get(analysis.function.name)
        for graph in analysis.graphs() if fault == "corrupt-diff" else []:
            graph.values.created[graph.size // 2] += pack(0, 1, 0)
        if fault == "crash":
            signal.raise_signal(signal.SIGSEGV)
        if fault == "raise":
            raise RuntimeError("planted fault")
        while fault == "hang":
            time.sleep(1)
        hoard = []
        while fault == "memory":
            hoard.append(bytes(64 * _MIB))
