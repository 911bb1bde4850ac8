"""From a kernel's IR and a stored order to its assembly, by the way that the search took."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from gcnsched_triton.edges import memory_edges
from gcnsched_triton.identity import mir_half
from scheduler_core.driver.replay import replayed
from scheduler_core.errors import InputError
from scheduler_core.mir.module import MirModule, split_module
from scheduler_core.mir.parser import parse_function
from scheduler_core.target.instructions import cautious_tables

_SECONDS: Final = 600  # for each run of LLVM


def scheduled_assembly(ir: str, options: str, arch: str, steps_by_half: Mapping[str, str]) -> str:
    """Raises InputError if no order is for this very MIR, or if LLVM refuses it."""
    given = split_module(_codegen("direct", options, ir, "-stop-before=machine-scheduler"))
    steps = steps_by_half.get(mir_half(given.documents[0].text))
    if steps is None:
        raise InputError("this Triton selects other instructions than the one that was searched")
    kept = edges_of(given, arch, _codegen("graph", options, ir))
    return _codegen("resume", options, replayed(given, arch, steps, kept).text())


def edges_of(given: MirModule, arch: str, dump: str) -> dict[int, list[int]]:
    instructions = cautious_tables().instruction_set(arch)
    return memory_edges(dump, parse_function(given.documents[0], instructions))


def _codegen(mode: str, options: str, text: str, *flags: str) -> str:
    command = [sys.executable, str(Path(__file__).with_name("codegen.py")), mode, options, *flags]
    # Only Triton's folder is handed on: beside the program there may be a `json.py` of its own.
    home = Path(sys.modules["triton"].__path__[0]).parent
    path = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        command,
        input=text.encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": path},
        timeout=_SECONDS,
        check=False,
    )
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"LLVM failed: {said}")
    return done.stdout.decode()
