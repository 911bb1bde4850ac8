"""What a module's definitions become in an object file, and which of them may be repeated."""

import re
from typing import Final

from scheduler_core.shard.index import ModuleIndex, Symbol
from scheduler_core.shard.syntax import NAME

_VARIABLE: Final = re.compile(
    rf"@{NAME} = ((?:[a-z_]+(?:\([a-z0-9]+\))? )*?)(global|constant|alias|ifunc) "
)
_DEFINED_ELSEWHERE: Final = ("external", "extern_weak", "available_externally")
_MERGED: Final = ("linkonce", "weak", "common")
_LOCAL: Final = ("private", "internal")


def is_emitted_variable(index: ModuleIndex, symbol: Symbol) -> bool:
    """Aliases count. LDS does not, since each kernel gets its own."""
    found = _VARIABLE.match(index.text, symbol.start, symbol.end)
    if found is None or "addrspace(3)" in found.group(1):
        return False
    words = found.group(1).split()
    is_defined = not words or words[0] not in _DEFINED_ELSEWHERE
    return is_defined and 'section "llvm.metadata"' not in index.text_of(symbol)


def unique_symbols(index: ModuleIndex) -> list[str]:
    """A second copy of one of these is a link error or, if it is local, a second variable."""
    has_assembly = any(line.startswith("module asm") for line in index.preamble)
    names = [symbol.name for symbol in index.symbols if _is_unique(index, symbol)]
    return [*names, "the module's assembly"] if has_assembly else names


def _is_unique(index: ModuleIndex, symbol: Symbol) -> bool:
    if symbol.signature is not None:
        return symbol.signature.linkage == "external"
    found = _VARIABLE.match(index.text, symbol.start, symbol.end)
    if found is None or not is_emitted_variable(index, symbol):
        return False
    linkage = found.group(1)
    if linkage.startswith(_LOCAL):
        return found.group(2) == "global"
    return not linkage.startswith(_MERGED)
