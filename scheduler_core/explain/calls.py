"""The functions whose registers LLVM counts as a function's own."""

from msgspec import Struct

from scheduler_core.shard.graph import reachable
from scheduler_core.shard.index import ModuleIndex


class Calls(Struct, frozen=True, kw_only=True):
    callees: list[str]  # reached by direct calls, at any depth
    # For a call through a pointer or out of the module, LLVM allows for every other function too.
    strangers: list[str]


def find_calls(index: ModuleIndex, name: str) -> Calls:
    symbols = index.symbols
    root = next(number for number, symbol in enumerate(symbols) if symbol.name == name)
    reached = reachable([symbol.callees for symbol in symbols], [root])
    blind = any(symbols[n].calls_indirectly or symbols[n].calls_declaration for n in reached)
    others = [
        symbol.name
        for number, symbol in enumerate(symbols)
        if symbol.is_compiled() and not symbol.is_kernel() and number not in reached
    ]
    return Calls(
        callees=[symbols[number].name for number in sorted(reached) if number != root],
        strangers=others if blind else [],
    )
