"""What a module's definitions become in an object file, and which of them may be repeated."""

import re
from typing import Final

from scheduler_core.ir.index import Global, IrIndex
from scheduler_core.ir.syntax import NAME, Signature

_VARIABLE: Final = re.compile(
    rf"@{NAME} = ((?:[a-z_]+(?:\([a-z0-9]+\))? )*?)(global|constant|alias|ifunc) "
)
_DEFINED_ELSEWHERE: Final = ("external", "extern_weak", "available_externally")
_MERGED: Final = ("linkonce", "weak", "common")
_LOCAL: Final = ("private", "internal")


def is_emitted_variable(definition: str) -> bool:
    """Aliases count. LDS does not, since each kernel gets its own."""
    found = _VARIABLE.match(definition)
    if found is None or "addrspace(3)" in found.group(1):
        return False
    words = found.group(1).split()
    is_defined = not words or words[0] not in _DEFINED_ELSEWHERE
    return is_defined and 'section "llvm.metadata"' not in definition


def unique_symbols(index: IrIndex) -> list[str]:
    """The symbols of which a second copy is a link error or, if local, a second variable."""
    has_assembly = any(line.startswith("module asm") for line in index.preamble)
    names = [each.name for each in index.globals if _is_unique(index, each)]
    return [*names, "the module's assembly"] if has_assembly else names


def _is_unique(index: IrIndex, entity: Global) -> bool:
    if entity.has_body:
        return Signature(index.header_of(entity)).linkage == "external"
    return is_unique_variable(index.text_of(entity))


def is_unique_variable(definition: str) -> bool:
    found = _VARIABLE.match(definition)
    if found is None or not is_emitted_variable(definition):
        return False
    linkage = found.group(1)
    if linkage.startswith(_LOCAL):
        return found.group(2) == "global"
    return not linkage.startswith(_MERGED)
