"""Which LLVM printed some MIR. It names no version, but each one prints keys of its own."""

from typing import Final

from scheduler_core.mir.module import Document, MirModule
from scheduler_core.target.instructions import OpcodeTables, cautious_tables, shipped_tables

_IN_FULL: Final = "\nexposesReturnsTwice:"
_SINCE_19: Final = "\n  longBranchReservedReg:"
_SINCE_20: Final = "\nnoPhis:"
_SINCE_22: Final = "\n  numWaveDispatchSGPRs:"
_OF_ROCM: Final = '!"AMD clang version'
_AFTER_22: Final = "framePointerPolicy:"


def producer_of(module: MirModule) -> int | None:
    """The major version, if we have its tables. MIR that was written by hand counts as 22."""
    text = module.documents[0].key_text() if module.documents else ""
    triple = module.header.find('target triple = "')
    if module.header.startswith('target triple = "amdgpu', triple) or _AFTER_22 in text:
        return None
    # ROCm's keys may be those of a release, and its operands not. Metadata follows the functions.
    if module.header.find(_OF_ROCM, max(module.header.rfind("\n  }\n"), 0)) >= 0:
        return None
    if _IN_FULL not in text or _SINCE_22 in text:
        return 22
    return 19 if _SINCE_19 in text and _SINCE_20 not in text else None


def may_misnumber_metadata(document: Document) -> bool:
    """Whether it is from an LLVM that is not known to finish the IR before it prints any MIR."""
    keys = document.key_text()
    return _IN_FULL in keys and _SINCE_22 not in keys and _AFTER_22 not in keys


def tables_for(module: MirModule) -> OpcodeTables:
    major = producer_of(module)
    return cautious_tables() if major is None else shipped_tables(major)
