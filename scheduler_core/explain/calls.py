"""The functions whose registers LLVM counts as a function's own."""

from scheduler_core.explain.results import Calls
from scheduler_core.shard.graph import reachable
from scheduler_core.shard.index import ModuleIndex


def find_calls(index: ModuleIndex, name: str) -> Calls:
    symbols = index.symbols
    roots = [number for number, symbol in enumerate(symbols) if symbol.name == name]
    reached = reachable([symbol.callees for symbol in symbols], roots)
    blind = any(symbols[n].calls_indirectly or symbols[n].calls_declaration for n in reached)
    others = [
        symbol.name
        for number, symbol in enumerate(symbols)
        if symbol.is_compiled() and not symbol.is_kernel() and number not in reached
    ]
    return Calls(
        callees=[symbols[number].name for number in sorted(reached) if number not in roots],
        strangers=others if blind else [],
    )
