"""The functions whose registers LLVM counts as a function's own."""

from scheduler_core.analysis.findings import Calls
from scheduler_core.ir.symbols import SymbolGraph
from scheduler_core.support.graph_walks import reachable


def find_calls(graph: SymbolGraph, name: str) -> Calls:
    symbols = graph.symbols
    roots = [number for number, symbol in enumerate(symbols) if symbol.name == name]
    reached = reachable(graph.callees, roots)
    blind = any(symbols[n].calls_indirectly or symbols[n].calls_declaration for n in reached)
    others = [
        symbol.name
        for number, symbol in enumerate(symbols)
        if symbol.is_compiled() and not symbol.is_kernel() and number not in reached
    ]
    return Calls(
        callees=[symbols[number].name for number in sorted(reached) if number not in roots],
        unknown_callees=others if blind else [],
    )
