"""Takes MIR through the rest of llc, for figures that `gcnsched submit` does not report."""

import tempfile
from pathlib import Path

from scheduler_core.mir.module import split_module
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.results import Allocated
from tools.harness.oracle import RESUME, run_llc
from worker.llvm.assembly import REMARKS_FLAG, CompiledFunction, read_functions


def allocated(mir: Path, mcpu: str) -> dict[str, Allocated]:
    """Scheduled MIR's figures by function, without the slow verifier."""
    return {name: function.figures for name, function in _compiled(mir, mcpu).items()}


def control(module: Path, mcpu: str) -> dict[str, CompiledFunction]:
    """LLVM's own schedule, dumped and resumed as ours is."""
    scheduled = run_llc(module, mcpu, "-stop-before=amdgpu-pre-ra-optimizations").stdout
    with tempfile.NamedTemporaryFile("w", suffix=".mir") as file:
        file.write(repair(split_module(scheduled)).text())
        file.flush()
        return _compiled(Path(file.name), mcpu)


def _compiled(mir: Path, mcpu: str) -> dict[str, CompiledFunction]:
    done = run_llc(mir, mcpu, *RESUME, REMARKS_FLAG)
    done.check_returncode()
    return read_functions(done.stdout, done.stderr, mcpu)
