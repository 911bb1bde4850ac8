"""Keeps code that reads a register before its wait from being shipped or emitted."""

from scheduler_core.check.assembly_flow import INLINE_START
from scheduler_core.check.waits import use_before_wait
from scheduler_core.target.processors import subtarget
from worker.compilers.interface import Compiled


def early_reads(compiled: Compiled, mcpu: str, *, in_all: bool) -> dict[str, str]:
    """By function, its first such read.

    LLVM waits for its own loads, so code that stays here is checked only if it has inline assembly.
    """
    generation = subtarget(mcpu).generation
    return {
        name: cause
        for name, function in compiled.functions.items()
        if in_all or INLINE_START in function.assembly
        if (cause := use_before_wait(function.assembly, generation))
    }
