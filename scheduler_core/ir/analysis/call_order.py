"""The order in which LLVM's call-graph passes reach a module's functions, as in `scc_iterator`.

Hints and register counts inside a recursive cycle depend on where the walk enters it, since a
call to a member that is not finished yet costs nothing.
"""

from typing import final

from scheduler_core.ir.analysis.symbols import Symbol
from scheduler_core.support.graph_walks import reachable, strongly_connected


@final
class CallOrder:
    def __init__(self, symbols: list[Symbol], callees: list[list[int]]) -> None:
        functions = [number for number, symbol in enumerate(symbols) if symbol.signature]
        visible = [number for number in functions if symbols[number].is_visible()]
        self.reached = reachable(callees, visible)  # llc compiles no other function
        # Callees come first. Each cycle starts with its entry, which LLVM finishes last.
        self.cycles = strongly_connected(callees, visible + functions)
        self.cycle_entries = {cycle[0] for cycle in self.cycles if len(cycle) > 1}
