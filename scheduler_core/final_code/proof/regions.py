"""Runs one code through the blocks of a kernel or of a loop's body, along all paths at once."""

from heapq import heappop, heappush
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.final_code.code import Block, Code
from scheduler_core.final_code.mnemonics import SALU, VALU
from scheduler_core.final_code.operands import VCC
from scheduler_core.final_code.proof.memory import run_access
from scheduler_core.final_code.proof.scalar import run_scalar
from scheduler_core.final_code.proof.terms import FALSE, TRUE, Term, Terms, Unproved
from scheduler_core.final_code.proof.vector import run_vector
from scheduler_core.final_code.proof.wave import Wave
from scheduler_core.support.graph_walks import reachable, strongly_connected

_DEEPEST_NEST: Final = 12
_TAKEN_IF_CLEAR: Final = ("s_cbranch_scc0", "s_cbranch_vccz", "s_cbranch_execz")


@final
class Region:
    """A loop, or the whole kernel. With its loops as single nodes, it has no cycle."""

    def __init__(self, code: Code, header: int, members: set[int], depth: int = 0) -> None:
        if depth > _DEEPEST_NEST:
            raise Unproved("its loops are nested too deeply")
        self.header = header
        self.members = members
        self.loops: dict[int, Region] = {}  # by header
        self.entries: dict[int, int] = {}  # by node: the edges that lead to it
        self.successors: dict[int, list[int]] = {}  # by node, within the region
        numbers = sorted(members)
        index = {block: at for at, block in enumerate(numbers)}
        edges = [[index[each] for each in self._inner(code, block)] for block in numbers]
        for component in strongly_connected(edges, [index[header]]):
            blocks, first = {numbers[at] for at in component}, numbers[component[0]]
            following = [each for block in blocks for each in self._inner(code, block)]
            if first in following:
                self.loops[first] = Region(code, first, blocks, depth + 1)
            self.successors[first] = sorted(set(following) - blocks)
        for targets in self.successors.values():
            for target in targets:
                if target not in self.successors:
                    raise Unproved("one of its loops has two entries")
                self.entries[target] = self.entries.get(target, 0) + 1

    def _inner(self, code: Code, block: int) -> list[int]:
        following = code.blocks[block].successors
        return [each for each in following if each in self.members and each != self.header]


def whole_kernel(code: Code) -> Region:
    """Its header is a block that has no label, so nothing leads back to it."""
    members = reachable([block.successors for block in code.blocks], [code.entry])
    return Region(code, code.entry, members)


@final
class Arrival:
    """The paths into one block: the condition that the wave takes one, and its values there."""

    def __init__(self, guard: Term, values: vec[i64]) -> None:
        self.guard = guard
        self.values = values

    def merge(self, terms: Terms, other: "Arrival") -> None:
        self.guard = terms.either(self.guard, other.guard)
        condition = terms.restrict(other.guard, self.guard)
        values, others = self.values, other.values
        for place in range(len(values)):
            if values[place] != others[place]:
                values[place] = terms.choose(condition, others[place], values[place])


@final
class Pass:
    """One pass through a region. It stops at each loop, which both codes must run together."""

    def __init__(self, wave: Wave, region: Region, entry: Arrival) -> None:
        self.wave = wave
        self.region = region
        # By block. At the end it has those that leave the region, and those back to its header.
        self.arrivals = {region.header: entry}
        self.loops: list[int] = []  # the headers of those that it has reached
        self._ready = [region.header]
        self._entries = region.entries.copy()

    def advance(self) -> None:
        """Runs each block that does not wait for a loop."""
        while self._ready:
            node = heappop(self._ready)
            if node in self.arrivals and node in self.region.loops:
                self.loops.append(node)
                continue
            if node in self.arrivals:
                self._run(node, self.arrivals.pop(node))
            self._settle(node)

    def leave_loop(self, header: int, exits: dict[int, Arrival]) -> None:
        self.loops.remove(header)
        for target, arrival in exits.items():
            self._arrive(target, arrival)
        self._settle(header)

    def _settle(self, node: int) -> None:
        for successor in self.region.successors[node]:
            self._entries[successor] -= 1
            if self._entries[successor] == 0:
                heappush(self._ready, successor)

    def _arrive(self, target: int, arrival: Arrival) -> None:
        if target in self.arrivals:
            self.arrivals[target].merge(self.wave.terms, arrival)
        else:
            self.arrivals[target] = arrival

    def _run(self, number: int, arrival: Arrival) -> None:
        wave, terms, block = self.wave, self.wave.terms, self.wave.code.blocks[number]
        wave.enter(arrival.guard, arrival.values)
        terms.spend(1 + block.end - block.first)
        for at in range(block.first, block.end):
            wave.at, instruction = at, wave.code.instructions[at]
            if instruction.opcode.unit == VALU:
                run_vector(wave, instruction)
            elif instruction.opcode.unit == SALU:
                run_scalar(wave, instruction)
            elif instruction.opcode.is_access:
                run_access(wave, instruction)
            else:
                raise wave.unproved("is not known to the proof")
        taken = self._taken(block)
        wave.forget_dead_values(number)
        guards = [terms.both(wave.guard, terms.negation(taken))] if block.falls_through else []
        if block.has_branch:
            guards.insert(0, terms.both(wave.guard, taken))
        if len(guards) != len(block.successors):
            if block.has_branch:
                raise wave.unproved("has no single target")
            return
        for target, guard in zip(block.successors, guards, strict=True):
            if guard != FALSE:
                self._arrive(target, Arrival(guard, wave.values[:]))

    def _taken(self, block: Block) -> Term:
        """The condition that the block's branch is taken."""
        wave = self.wave
        name = wave.code.instructions[block.end - 1].opcode.name if block.end > block.first else ""
        if not block.has_branch and name.startswith(("s_setpc", "s_set_pc")):
            raise wave.unproved("jumps to an address that is not known")
        if not name.startswith("s_cbranch"):
            return FALSE if block.falls_through else TRUE
        if "scc" in name:
            condition = wave.scc()
        else:
            lanes = wave.active
            if "vcc" in name:
                lanes = wave.masks.condition(wave.values[VCC], wave.values[VCC + 1])
            condition = wave.masks.any(wave.terms.restrict(lanes, wave.guard))
        return wave.terms.negation(condition) if name in _TAKEN_IF_CLEAR else condition
