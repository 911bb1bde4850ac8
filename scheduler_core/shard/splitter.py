"""One module, IR or MIR, as units that can be cut out in any combination.

Invariant: a function compiles to the same instructions in every cut that holds its unit.
"""

import re
from typing import Final, NamedTuple, final

from scheduler_core.analysis.calls import find_calls
from scheduler_core.errors import InputError
from scheduler_core.ir.analysis.call_order import CallOrder
from scheduler_core.ir.analysis.symbols import Symbol, SymbolGraph, with_functions_named
from scheduler_core.ir.index import IrIndex
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.resume.fences import FenceScopes
from scheduler_core.shard.coupling import DependencyGraph
from scheduler_core.shard.digest import digest_of
from scheduler_core.shard.units import UnitGraph
from scheduler_core.shard.writer import ModuleWriter

_HINT: Final = re.compile(r'"(amdgpu-memory-bound|amdgpu-wave-limiter)"(?:="([^"]*)")?')

# Shard costs, in lines: a module is cut in about this many shards, within these bounds.
_SHARDS_PER_MODULE: Final = 16
_LEAST_COST: Final = 1500
_MOST_COST: Final = 12000


class Group(NamedTuple):
    """Functions that stay together: a unit, by its number in the splitter."""

    number: int
    functions: list[str]
    kernels: list[str]
    cost: int


class Cut(NamedTuple):
    text: str
    user_hints: dict[str, dict[str, str]]
    first_lines: dict[str, int]


class Splitter:
    def groups(self) -> list[Group]:
        raise NotImplementedError

    def digests(self, with_lines: bool = False) -> list[str]:
        """A hash for each unit, of all the content that decides its machine code.

        `with_lines` adds its source lines, which findings name.
        """
        raise NotImplementedError

    def batches(self, units: list[int], cost: int | None) -> list[list[int]]:
        """These units in shards, the largest first. A cost of 0 puts each unit alone."""
        raise NotImplementedError

    def cut(self, units: list[int]) -> Cut:
        raise NotImplementedError

    def callees(self, functions: set[str]) -> set[str]:
        """The functions whose registers count against these."""
        raise NotImplementedError


def split_ir(text: str, allocating: bool, emitting: bool = False) -> Splitter:
    """Prepares to cut IR, which is as LLVM prints it.

    `allocating`: the cuts will be compiled to the end. `emitting`: their code will be kept.
    """
    return _GraphSplitter(printed_symbols(text), None, allocating, emitting)


def split_mir(module: MirModule, allocating: bool, emitting: bool = False) -> Splitter:
    if len(module.documents) > 1 and not FenceScopes(module).rest_on_numbering:
        graph = mir_symbols(module)
        with_code = [symbol for symbol in graph.symbols if symbol.machine_code]
        if graph.index.is_as_printed and len(with_code) == len(module.documents):
            return _GraphSplitter(graph, module, allocating, emitting)
    return _DocumentSplitter(module)


def printed_symbols(text: str) -> SymbolGraph:
    index = IrIndex(with_functions_named(text))
    if not index.is_as_printed:
        raise InputError("cannot cut the IR: it is not laid out as LLVM prints it")
    return SymbolGraph(index)


def mir_symbols(module: MirModule) -> SymbolGraph:
    code = {document.name: document.text for document in module.documents}
    return SymbolGraph(module.ir().index, code)


@final
class _GraphSplitter(Splitter):
    def __init__(
        self, graph: SymbolGraph, mir: MirModule | None, allocating: bool, emitting: bool
    ) -> None:
        self._graph = graph
        self._mir = mir
        self._allocating = allocating
        order = CallOrder(graph.symbols, graph.callees)
        dependencies = DependencyGraph(graph, allocating, emitting, mir is not None)
        self._units = UnitGraph(graph, order, dependencies)
        self._stay_local = dependencies.stay_local
        self._writer = ModuleWriter(graph, order)
        self._has_hints = any(_HINT.search(line) for line in graph.index.attributes.values())
        documents = mir.documents if mir else []
        self._positions = {document.name: place for place, document in enumerate(documents)}

    def groups(self) -> list[Group]:
        groups: list[Group] = []
        for unit, members in enumerate(self._units.members):
            symbols = [self._graph.symbols[n] for n in members]
            functions = [symbol for symbol in symbols if self._has_code(symbol)]
            if functions:
                names = [symbol.name for symbol in functions]
                kernels = [symbol.name for symbol in functions if symbol.is_kernel()]
                groups.append(Group(unit, names, kernels, self._units.costs[unit]))
        return groups

    def digests(self, with_lines: bool = False) -> list[str]:
        return self._units.digests(with_lines)

    def batches(self, units: list[int], cost: int | None) -> list[list[int]]:
        costs = self._units.costs
        if cost == 0:
            return [[unit] for unit in sorted(units, key=costs.__getitem__, reverse=True)]
        if cost is not None:
            return self._units.batches(units, cost, False)
        share = sum([costs[unit] for unit in units]) // _SHARDS_PER_MODULE
        return self._units.batches(units, min(max(share, _LEAST_COST), _MOST_COST), True)

    def cut(self, units: list[int]) -> Cut:
        symbols = self._graph.symbols
        present = self._units.closure(units)
        owned = {n for unit in units for n in self._units.members[unit]}
        uncompiled = {n for n in present if self._only_lends_its_ir(symbols[n], n in owned)}
        uncompiled -= self._stay_local
        if self._mir is None:
            text = self._writer.write(present, owned, uncompiled)
            return Cut(text, self._user_hints(present), {})
        names = [symbols[n].name for n in present if n not in uncompiled]
        places = sorted([self._positions[name] for name in names if name in self._positions])
        if len(places) == len(self._mir.documents):
            return _mir_cut(self._mir)
        documents = [self._mir.documents[place] for place in places]
        ir_text = self._writer.write(present, owned, uncompiled)
        return _mir_cut(MirModule("", documents).with_ir(ir_text))

    def callees(self, functions: set[str]) -> set[str]:
        calls = find_calls(self._graph, functions)
        return {*calls.callees, *calls.unknown_callees}

    def _has_code(self, symbol: Symbol) -> bool:
        return symbol.is_compiled() if self._mir is None else bool(symbol.machine_code)

    def _only_lends_its_ir(self, symbol: Symbol, owned: bool) -> bool:
        """Whether a cut can carry the function without compiling it.

        Until registers are allocated, a caller needs nothing of a callee but its hints.
        """
        if not symbol.is_compiled() or symbol.has_alias:  # an alias must name compiled code
            return False
        return not self._has_code(symbol) or not (owned or self._allocating)

    def _user_hints(self, present: list[int]) -> dict[str, dict[str, str]]:
        hints: dict[str, dict[str, str]] = {}
        if self._has_hints:
            for number in present:
                symbol = self._graph.symbols[number]
                found = dict(_HINT.findall(self._graph.attributes_of(symbol)))
                if found:
                    hints[symbol.name] = found
        return hints


@final
class _DocumentSplitter(Splitter):
    """Hands on a MIR file whole.

    For MIR with one function, or whose IR is absent or hand-written: every cut has it all.
    """

    def __init__(self, module: MirModule) -> None:
        self._module = module

    def groups(self) -> list[Group]:
        groups: list[Group] = []
        for number, document in enumerate(self._module.documents):
            is_kernel = document.field("isEntryFunction") == "true"
            kernels = [document.name] if is_kernel else []
            groups.append(Group(number, [document.name], kernels, document.text.count("\n")))
        return groups

    def digests(self, with_lines: bool = False) -> list[str]:
        return [digest_of([self._module.text()])] * len(self._module.documents)

    def batches(self, units: list[int], cost: int | None) -> list[list[int]]:
        return [[unit] for unit in units] if cost == 0 or not units else [units]

    def cut(self, units: list[int]) -> Cut:
        return _mir_cut(self._module)

    def callees(self, functions: set[str]) -> set[str]:
        """Every function that is no kernel: without the IR's call graph, any may be called."""
        return {group.functions[0] for group in self.groups() if functions and not group.kernels}


def _mir_cut(module: MirModule) -> Cut:
    first_lines = {document.name: document.first_line for document in module.documents}
    return Cut(module.text(), {}, first_lines)
