"""Follows the accesses that may be unfinished, along every path of a function.

The hardware does not stall for a load's result. A wait names a counter and a count, and lets the
wave go on once no more than that many of the counter's accesses are unfinished. Those end in
order, apart from scalar ones. So an access has ended if at least that many were issued after it.

LLVM adds these waits for its own loads. It adds none for those in inline assembly, and it does not
know what an author's counted wait was meant to cover.
"""

from heapq import heappop, heappush
from typing import final

from mypy_extensions import i64

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.counters import QUEUE_COUNT, SCALAR, capacity_of, queues_of, waits_of
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import LDS, VMEM
from scheduler_core.support.graph_walks import reverse

# For each queue, the accesses that may be at each depth, the latest first. They are sets of bits,
# by the accesses' numbers. A list in it is never changed, so states may share them.
State = list[list[int]]


@final
class Checkpoint:
    """An instruction that may rely on earlier accesses having ended, though it reads no result."""

    def __init__(self, at: int, unfinished: dict[int, int], awaited: set[int]) -> None:
        self.at = at
        # By the place of each access: how many of its runs may be unfinished.
        self.unfinished = unfinished
        # The queues of the waits just before it that no register needed, such as a fence's.
        self.awaited = awaited


@final
class Waits:
    def __init__(self, code: Code) -> None:
        self.early_use: str | None = None  # the first use of a register that a load may still write
        self.checkpoints: list[Checkpoint] = []
        self.code = code
        self._places: list[int] = []  # of the accesses, by their numbers
        self._bits: list[int] = []  # by place: the bit of the access there
        self._queues: dict[Instruction, list[int]] = {}
        self._waits: dict[Instruction, list[tuple[int, int]]] = {}
        self._capacities = [capacity_of(q, code.target.generation) for q in range(QUEUE_COUNT)]
        self._has_copies = False
        self._classify()
        for number, state in sorted(self._states_at_entry().items()):
            self._inspect(number, state)

    def _classify(self) -> None:
        generation = self.code.target.generation
        instructions = self.code.instructions
        self._has_copies = any(each.is_copy_to_lds for each in instructions)
        has_checkpoints = any(self._is_checkpoint(each) for each in instructions)
        for at, each in enumerate(instructions):
            self._bits.append(0)
            if each.opcode.is_access:
                # Any other only takes up room in its queue.
                is_awaited = has_checkpoints and not (each.is_spill or "inv" in each.opcode.name)
                if each.writes or is_awaited:
                    self._bits[at] = 1 << len(self._places)
                    self._places.append(at)
                if each not in self._queues:
                    self._queues[each] = queues_of(each, generation)
            elif (each.opcode.is_wait or each.opcode.is_call) and each not in self._waits:
                self._waits[each] = waits_of(each, generation)

    def _states_at_entry(self) -> dict[int, State]:
        blocks = self.code.blocks
        states: dict[int, State] = {0: [[] for _ in range(QUEUE_COUNT)]}
        states[self.code.entry] = states[0].copy()
        entries = [len(each) for each in reverse([block.successors for block in blocks])]
        pending, is_pending = sorted(states), set(states)
        while pending:
            number = heappop(pending)
            is_pending.remove(number)
            state = states[number].copy()
            for at in range(blocks[number].first, blocks[number].end):
                self._advance(state, at)
            for successor in blocks[number].successors:
                known = states.get(successor)
                if known is None or entries[successor] == 1:
                    states[successor] = state
                else:
                    states[successor] = _joined(known, state)
                if states[successor] != known and successor not in is_pending:
                    is_pending.add(successor)
                    heappush(pending, successor)
        return states

    def _advance(self, state: State, at: i64) -> None:
        instruction = self.code.instructions[at]
        opcode = instruction.opcode
        if opcode.is_access:
            access = self._bits[at]
            for queue in self._queues[instruction]:
                older = state[queue]
                if queue == SCALAR:
                    state[queue] = [access | (older[0] if older else 0)]
                elif access or older:
                    state[queue] = [access, *older[: self._capacities[queue] - 1]]
        elif opcode.is_wait or opcode.is_call:
            for queue, count in self._waits[instruction]:
                if len(state[queue]) > count:
                    state[queue] = state[queue][:count]

    def _inspect(self, number: int, entry: State) -> None:
        """Runs through one block, now that all paths into it are known."""
        block, state = self.code.blocks[number], entry.copy()
        loading = [self._registers(state, queue) for queue in range(QUEUE_COUNT)]
        all_loading = _union(loading)
        released = [0] * QUEUE_COUNT  # the registers that the latest waits have freed
        awaited: set[int] = set()
        follows_wait = False
        for at in range(block.first, block.end):
            instruction = self.code.instructions[at]
            if instruction.opcode.is_wait or instruction.opcode.is_call:
                self._advance(state, at)
                for queue, _ in self._waits[instruction]:
                    left = self._registers(state, queue)
                    released[queue] = 0 if instruction.is_inline else loading[queue] & ~left
                    loading[queue] = left
                    awaited.add(queue)
                all_loading, follows_wait = _union(loading), True
                continue
            used = instruction.reads | instruction.writes
            if follows_wait and used:
                awaited, follows_wait = {q for q in awaited if not released[q] & used}, False
            if used & all_loading and self.early_use is None:
                self.early_use = self._early_use(state, instruction)
            if self._is_checkpoint(instruction):
                self.checkpoints.append(Checkpoint(at, self._unfinished(state), awaited.copy()))
            if instruction.opcode.is_access:
                self._advance(state, at)
                awaited.clear()
                for queue in self._queues[instruction]:
                    loading[queue] |= instruction.writes
                all_loading |= instruction.writes

    def _is_checkpoint(self, instruction: Instruction) -> bool:
        opcode = instruction.opcode
        if opcode.is_barrier or opcode.is_cache_operation or opcode.is_atomic:
            return True
        if opcode.unit == VMEM:
            return opcode.is_store and instruction.is_coherent()
        return opcode.unit == LDS and self._has_copies

    def _early_use(self, state: State, user: Instruction) -> str | None:
        for queue in range(QUEUE_COUNT):
            for load in self._accesses(_union(state[queue])):
                if self._conflicts(self.code.instructions[load], user, state, queue, load):
                    return f"'{user.text}' does not wait for '{self.code.instructions[load].text}'"
        return None

    def _conflicts(
        self, load: Instruction, user: Instruction, state: State, queue: int, at: int
    ) -> bool:
        queues = self._queues[load]
        if not load.is_inline:
            # LLVM may know which memory a flat load reaches, and which half of a register is used.
            bit = self._bits[at]
            if "d16" in load.opcode.name or not all(_union(state[each]) & bit for each in queues):
                return False
        if load.writes & user.reads:
            return True
        ends_later = queue != SCALAR and queue in self._queues.get(user, [])
        return bool(load.writes & user.writes) and not ends_later

    def _registers(self, state: State, queue: int) -> int:
        """Those that the queue's accesses may still write."""
        registers = 0
        for at in self._accesses(_union(state[queue])):
            registers |= self.code.instructions[at].writes
        return registers

    def _unfinished(self, state: State) -> dict[int, int]:
        runs: dict[int, int] = {}
        for depths in state[:SCALAR]:
            for accesses in depths:
                for at in self._accesses(accesses):
                    runs[at] = runs.get(at, 0) + 1
        return runs

    def _accesses(self, numbers: int) -> list[int]:
        places = []
        while numbers:
            number = numbers.bit_length() - 1
            places.append(self._places[number])
            numbers ^= 1 << number
        return places


def _joined(one: State, other: State) -> State:
    joined = one.copy()
    for queue in range(QUEUE_COUNT):
        shorter, longer = one[queue], other[queue]
        if len(shorter) > len(longer):
            shorter, longer = longer, shorter
        if shorter is not longer:
            joined[queue] = depths = longer.copy()
            for depth, accesses in enumerate(shorter):
                depths[depth] |= accesses
    return joined


def _union(sets: list[int]) -> int:
    union = 0
    for each in sets:
        union |= each
    return union
