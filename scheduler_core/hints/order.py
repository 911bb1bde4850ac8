"""The order in which LLVM analyses a module's functions.

Within a recursive cycle the order decides the result, since a call to a member that comes later
costs nothing. It depends on where a depth-first walk from outside the module enters the cycle.
"""

import re
from typing import Final

from scheduler_core.ir.body import CALL
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.lexer import symbol_name
from scheduler_core.ir.module import IrModule
from scheduler_core.shard.graph import strongly_connected

# Strings and comments match too, so that no name is found inside one.
_SYMBOL_USE: Final = re.compile(r'(@(?:[-\w$.]+|"[^"\n]*"))(\(?)|"[^"\n]*"|;.*')


def analysis_order(module: IrModule) -> dict[str, int]:
    """The rank of each defined function: callees come before their callers."""
    functions = module.definitions()
    numbers = {function.name: number for number, function in enumerate(functions)}
    edges = [_callees(function, numbers) for function in functions]
    everything = list(range(len(functions)))
    components = strongly_connected(edges, everything)
    if len(components) < len(functions):
        taken = _address_taken(module)
        visible = [n for n in everything if not functions[n].is_local or functions[n].name in taken]
        components = strongly_connected(edges, visible + everything)
    ranks: dict[str, int] = {}
    for members in components:
        for number in reversed(members):
            ranks[functions[number].name] = len(ranks)
    return ranks


def _callees(function: IrFunction, numbers: dict[str, int]) -> list[int]:
    body = function.body()
    callees: list[int] = []
    for number, kind in enumerate(body.kinds):
        if kind == CALL:
            callee = numbers.get(symbol_name(body.callee(number)))
            if callee is not None:
                callees.append(callee)
    return callees


def _address_taken(module: IrModule) -> set[str]:
    taken: set[str] = set()
    for line in module.lines:
        if "@" in line and not line.startswith("!"):
            for symbol, parenthesis in _SYMBOL_USE.findall(line):
                if symbol and not parenthesis:
                    taken.add(symbol_name(symbol))
    return taken
