"""The functions whose registers LLVM counts as a function's own."""

import re
from typing import Final

from scheduler_core.analysis.findings import Calls
from scheduler_core.analysis.fixed_registers import reserved_sgprs
from scheduler_core.analysis.pressure import vgprs
from scheduler_core.analysis.pressure_profile import PressureProfile
from scheduler_core.ir.analysis.symbols import SymbolGraph
from scheduler_core.ir.lexer import symbol_name
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.function import Function
from scheduler_core.results import CallSites
from scheduler_core.support.graph_walks import reachable
from scheduler_core.target.instructions import CALL
from scheduler_core.target.limits import FunctionLimits

_CALLEE: Final = re.compile(r', (@(?:"[^"]*"|[-\w.$]+)),')


def call_sites(
    function: Function, profile: PressureProfile, limits: FunctionLimits, module: IrModule
) -> CallSites:
    callees: set[str] = set()
    unknown, live = False, 0
    for position in range(len(profile.order)):
        instruction = profile.order[position]
        if function.flags[instruction] & CALL:
            live = max(live, int(vgprs(profile.at[position])))
            found = _CALLEE.search(function.line(instruction))
            callee = module.function(symbol_name(found[1])) if found else None
            if found and callee is not None and callee.is_defined:
                callees.add(symbol_name(found[1]))
            else:
                unknown = True
    return CallSites(
        callees=tuple(sorted(callees)),
        unknown=unknown,
        live_vgprs=live,
        vgpr_budget=limits.arch_vgpr_budget,
        wave_size=limits.target.wave_size,
        reserved_sgprs=reserved_sgprs(function, limits),
    )


def find_calls(graph: SymbolGraph, names: set[str]) -> Calls:
    symbols = graph.symbols
    roots = [number for number, symbol in enumerate(symbols) if symbol.name in names]
    reached = reachable(graph.callees, roots)
    blind = any(symbols[n].calls_indirectly or symbols[n].calls_declaration for n in reached)
    others = [
        symbol.name
        for number, symbol in enumerate(symbols)
        if symbol.is_compiled() and not symbol.is_kernel() and number not in reached
    ]
    return Calls(
        callees=[
            symbols[number].name for number in sorted(reached) if symbols[number].name not in names
        ],
        unknown_callees=others if blind else [],
    )
