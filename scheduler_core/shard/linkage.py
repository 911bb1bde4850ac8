"""What a module's definitions become in an object file, and which of them may be repeated."""

import re
from typing import Final

from scheduler_core.ir.symbols import Symbol, SymbolGraph
from scheduler_core.ir.syntax import NAME

_VARIABLE: Final = re.compile(
    rf"@{NAME} = ((?:[a-z_]+(?:\([a-z0-9]+\))? )*?)(global|constant|alias|ifunc) "
)
_DEFINED_ELSEWHERE: Final = ("external", "extern_weak", "available_externally")
_MERGED: Final = ("linkonce", "weak", "common")
_LOCAL: Final = ("private", "internal")


def is_emitted_variable(graph: SymbolGraph, symbol: Symbol) -> bool:
    """Aliases count. LDS does not, since each kernel gets its own."""
    found = _VARIABLE.match(graph.text, symbol.start, symbol.end)
    if found is None or "addrspace(3)" in found.group(1):
        return False
    words = found.group(1).split()
    is_defined = not words or words[0] not in _DEFINED_ELSEWHERE
    return is_defined and 'section "llvm.metadata"' not in graph.text_of(symbol)


def unique_symbols(graph: SymbolGraph) -> list[str]:
    """A second copy of one of these is a link error or, if it is local, a second variable."""
    has_assembly = any(line.startswith("module asm") for line in graph.index.preamble)
    names = [symbol.name for symbol in graph.symbols if _is_unique(graph, symbol)]
    return [*names, "the module's assembly"] if has_assembly else names


def _is_unique(graph: SymbolGraph, symbol: Symbol) -> bool:
    if symbol.signature is not None:
        return symbol.signature.linkage == "external"
    return is_unique_variable(graph, symbol)


def is_unique_variable(graph: SymbolGraph, symbol: Symbol) -> bool:
    found = _VARIABLE.match(graph.text, symbol.start, symbol.end)
    if found is None or not is_emitted_variable(graph, symbol):
        return False
    linkage = found.group(1)
    if linkage.startswith(_LOCAL):
        return found.group(2) == "global"
    return not linkage.startswith(_MERGED)
