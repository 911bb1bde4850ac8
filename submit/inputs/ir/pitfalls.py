"""Modules that LLVM compiles without complaint to figures that no real build would give."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.ir.index import after_functions
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.target.processors import subtarget
from worker.llvm.dynamic_lds import uses_dynamic_lds
from worker.llvm.toolchain import Toolchain

UNSIZED_LDS: Final = (
    "uses LDS whose size is set at launch, and is counted as 0 here, so occupancy may be "
    "overstated; pass --dynamic-lds [PATTERN=]BYTES"
)
_OPTNONE: Final = re.compile(r"\nattributes #[0-9]+ = \{[^\"\n]* optnone ")
_LEADING_ALLOCA: Final = re.compile(r"\{\n(?:[\w.]+:\n)?  %[\w.]+ = alloca ")
_PARAMETER: Final = re.compile(r" (%[\w.]+)[,)]")
_PROLOGUE_LINE: Final = re.compile(r"(?:  %[\w.]+ = (?:alloca|addrspacecast) .*\n|[\w.]+:\n)*")


def ir_pitfalls(text: str, mcpu: str, toolchain: Toolchain) -> Iterator[str]:
    attributes = after_functions(text)
    if _OPTNONE.search(attributes):
        yield (
            "has functions built at -O0 (optnone), which LLVM will not optimise; "
            "rebuild with the flags of the real build"
        )
    elif _is_unoptimised(text):
        yield (
            "looks unoptimised, as --save-temps bitcode is, so its figures are not those of the "
            "real build; pass --optimise to run LLVM's optimiser first"
        )
    stale = '"amdgpu-no-agpr"' in attributes and subtarget(mcpu).has_agprs
    if stale and _ignores_no_agpr(toolchain):
        yield (
            f"LLVM {toolchain.major} ignores the attribute amdgpu-no-agpr, which can cause "
            'spills; replace it with "amdgpu-agpr-alloc"="0" (amdgpu-agpr-alloc=0), or rebuild'
        )


def lds_pitfalls(text: str, dynamic_lds_bytes: int | None) -> Iterator[str]:
    if dynamic_lds_bytes is None and uses_dynamic_lds(text):
        yield UNSIZED_LDS


@cache
def _ignores_no_agpr(toolchain: Toolchain) -> bool:
    """An LLVM that has the new attribute gives it to a kernel as it optimises."""
    kernel = (
        'target triple = "amdgcn-amd-amdhsa"\ndefine amdgpu_kernel void @k() {\n  ret void\n}\n'
    )
    try:
        return "amdgpu-agpr-alloc" in toolchain.optimise(kernel, ModuleTarget("gfx90a"))
    except InputError:  # an llc without an opt
        return False


def _is_unoptimised(text: str) -> bool:
    """Whether no optimiser has run on it.

    Clang starts each function by storing its parameters to the stack; no optimiser leaves that.
    Optimised functions are also marked unnamed_addr, unless their address is taken.
    """
    for start in _LEADING_ALLOCA.finditer(text):
        header = text[text.rfind("\n", 0, start.start()) + 1 : start.start()]
        prologue = _PROLOGUE_LINE.match(text, start.start() + 2)
        if prologue is None or "local_unnamed_addr" in header:
            continue
        first = text[prologue.end() : text.find("\n", prologue.end())]
        stored = _PARAMETER.findall(first) if first.startswith("  store ") else []
        to_stack = len(stored) > 1 and f"  {stored[1]} = " in prologue[0]
        if to_stack and stored[0] in _PARAMETER.findall(header):
            return True
    return False
