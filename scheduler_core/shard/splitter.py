"""One module, IR or MIR, as units that can be cut out in any combination.

Invariant: a function compiles to the same instructions in every cut that holds its unit.
"""

import re
from typing import Final, final

from scheduler_core.mir.fences import FenceScopes
from scheduler_core.mir.function_info import info_field
from scheduler_core.mir.module import MirModule, split_module
from scheduler_core.shard.coupling import CallOrder, Needs
from scheduler_core.shard.digest import digest_of
from scheduler_core.shard.index import ModuleIndex, Symbol
from scheduler_core.shard.linkage import unique_symbols
from scheduler_core.shard.syntax import UnreadableIrError
from scheduler_core.shard.units import UnitGraph
from scheduler_core.shard.writer import ModuleWriter

_HINT: Final = re.compile(r'"(amdgpu-memory-bound|amdgpu-wave-limiter)"(?:="([^"]*)")?')

# Shard costs, in lines: a module is cut in about this many shards, within these bounds.
_SHARDS_PER_MODULE: Final = 16
_LEAST_COST: Final = 1500
_MOST_COST: Final = 12000


@final
class Group:
    """Functions that stay together: a unit, by its number in the splitter."""

    def __init__(self, number: int, functions: list[str], kernels: list[str], cost: int) -> None:
        self.number = number
        self.functions = functions
        self.kernels = kernels
        self.cost = cost


@final
class Cut:
    def __init__(
        self, text: str, user_hints: dict[str, dict[str, str]], first_lines: dict[str, int]
    ) -> None:
        self.text = text
        self.user_hints = user_hints
        self.first_lines = first_lines


class Splitter:
    def groups(self) -> list[Group]:
        raise NotImplementedError

    def digests(self) -> list[str]:
        """By unit number: a hash of all the content that decides the unit's machine code."""
        raise NotImplementedError

    def batches(self, units: list[int], cost: int | None) -> list[list[int]]:
        """These units in shards, the largest first. A cost of 0 puts each unit alone."""
        raise NotImplementedError

    def cut(self, units: list[int]) -> Cut:
        raise NotImplementedError

    def unique_symbols(self) -> list[str]:
        """The definitions of which a linked program must not have two."""
        raise NotImplementedError


def split_ir(text: str, allocating: bool, emitting: bool = False) -> Splitter:
    """`text` is as LLVM prints it.

    `allocating`: the cuts will be compiled to the end. `emitting`: their code will be kept.
    """
    return _GraphSplitter(ModuleIndex(text), None, allocating, emitting)


def split_mir(text: str, allocating: bool, emitting: bool = False) -> Splitter:
    module = split_module(text)
    if len(module.documents) > 1 and not FenceScopes(module).rest_on_numbering:
        code = {document.name: document.text for document in module.documents}
        try:
            index = ModuleIndex(module.ir_text(), code)
        except UnreadableIrError:
            return _DocumentSplitter(module)
        if len([symbol for symbol in index.symbols if symbol.machine_code]) == len(code):
            return _GraphSplitter(index, module, allocating, emitting)
    return _DocumentSplitter(module)


@final
class _GraphSplitter(Splitter):
    def __init__(
        self, index: ModuleIndex, mir: MirModule | None, allocating: bool, emitting: bool
    ) -> None:
        self._index = index
        self._mir = mir
        self._allocating = allocating
        order = CallOrder(index)
        needs = Needs(index, allocating, emitting, mir is not None)
        self._graph = UnitGraph(index, order, needs)
        self._stay_local = needs.stay_local
        self._writer = ModuleWriter(index, order)
        self._has_hints = any(_HINT.search(line) for line in index.attributes.values())
        documents = mir.documents if mir else []
        self._positions = {document.name: place for place, document in enumerate(documents)}

    def groups(self) -> list[Group]:
        groups: list[Group] = []
        for unit, members in enumerate(self._graph.members):
            symbols = [self._index.symbols[n] for n in members]
            functions = [symbol for symbol in symbols if self._has_code(symbol)]
            if functions:
                names = [symbol.name for symbol in functions]
                kernels = [symbol.name for symbol in functions if symbol.is_kernel()]
                groups.append(Group(unit, names, kernels, self._graph.costs[unit]))
        return groups

    def digests(self) -> list[str]:
        return self._graph.digests()

    def batches(self, units: list[int], cost: int | None) -> list[list[int]]:
        costs = self._graph.costs
        if cost == 0:
            return [[unit] for unit in sorted(units, key=costs.__getitem__, reverse=True)]
        if cost is not None:
            return self._graph.batches(units, cost, False)
        share = sum([costs[unit] for unit in units]) // _SHARDS_PER_MODULE
        return self._graph.batches(units, min(max(share, _LEAST_COST), _MOST_COST), True)

    def cut(self, units: list[int]) -> Cut:
        symbols = self._index.symbols
        present = self._graph.closure(units)
        owned = {n for unit in units for n in self._graph.members[unit]}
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

    def unique_symbols(self) -> list[str]:
        return unique_symbols(self._index)

    def _has_code(self, symbol: Symbol) -> bool:
        return symbol.is_compiled() if self._mir is None else bool(symbol.machine_code)

    def _only_lends_its_ir(self, symbol: Symbol, owned: bool) -> bool:
        """Until registers are allocated, a caller needs nothing of a callee but its hints."""
        if not symbol.is_compiled() or symbol.has_alias:  # an alias must name compiled code
            return False
        return not self._has_code(symbol) or not (owned or self._allocating)

    def _user_hints(self, present: list[int]) -> dict[str, dict[str, str]]:
        hints: dict[str, dict[str, str]] = {}
        if self._has_hints:
            for number in present:
                symbol = self._index.symbols[number]
                found = dict(_HINT.findall(self._index.attributes_of(symbol)))
                if found:
                    hints[symbol.name] = found
        return hints


@final
class _DocumentSplitter(Splitter):
    """For MIR with one function, or whose IR is absent or hand-written: every cut has it all."""

    def __init__(self, module: MirModule) -> None:
        self._module = module

    def groups(self) -> list[Group]:
        groups: list[Group] = []
        for number, document in enumerate(self._module.documents):
            is_kernel = info_field(document.text, "isEntryFunction") == "true"
            kernels = [document.name] if is_kernel else []
            groups.append(Group(number, [document.name], kernels, document.text.count("\n")))
        return groups

    def digests(self) -> list[str]:
        return [digest_of([self._module.text()])] * len(self._module.documents)

    def batches(self, units: list[int], cost: int | None) -> list[list[int]]:
        return [[unit] for unit in units] if cost == 0 or not units else [units]

    def cut(self, units: list[int]) -> Cut:
        return _mir_cut(self._module)

    def unique_symbols(self) -> list[str]:
        names = [document.name for document in self._module.documents]
        try:
            return unique_symbols(ModuleIndex(self._module.ir_text(), {})) or names
        except UnreadableIrError:
            return names


def _mir_cut(module: MirModule) -> Cut:
    first_lines = {document.name: document.first_line for document in module.documents}
    return Cut(module.text(), {}, first_lines)
