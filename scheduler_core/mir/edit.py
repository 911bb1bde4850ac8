"""Makes new versions of a function by moving, copying, dropping and renaming. No text is made."""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.mir.function import KILLED, UNDEF, Block, Function
from scheduler_core.support.kinds import InstructionId, RegisterId


@final
class Reordering:
    """A function's instructions, permuted within their blocks."""

    def __init__(self, order: vec[i64], undef_flips: vec[i64]) -> None:
        self.order = order
        self.undef_flips = undef_flips  # by operand: 1 where a def gains or loses `undef`
        self.pins: frozenset[int] = frozenset()  # the instructions that get a barrier before them
        self.gaps: dict[int, int] = {}  # by instruction: wait states before it, between barriers

    def reorders(self, block: Block) -> bool:
        for position in range(block.first, block.end):
            if self.order[position] != position or (self.pins and position in self.pins):
                return True
            if self.gaps and position in self.gaps:
                return True
        return False


@final
class Editor:
    """Builds a version block by block, from the instructions of an old one."""

    def __init__(self, old: Function) -> None:
        self._old = old
        self._new = new = Function(old.document, old.instruction_set, old.source)
        new.edited_from = old.given()
        new.physical = old.physical
        new.register_classes = old.register_classes.copy()
        new.register_file = old.register_file[:]
        new.first_operand = append(vec[i64](capacity=old.size() + 1), 0)

    def new_register(self, like: RegisterId) -> RegisterId:
        new = self._new
        new.register_classes.append(new.register_classes[like])
        new.register_file = append(new.register_file, new.register_file[like])
        return len(new.register_file) - 1

    def begin(self, old: Block) -> None:
        """Starts the next block, which takes the place and the edges of `old`."""
        block = Block(old.number, self._new.size(), old.offset)
        block.successors, block.predecessors = old.successors, old.predecessors
        self._new.blocks.append(block)

    def move(self, instruction: InstructionId) -> None:
        """Puts an old instruction next. It loses `killed`, which any edit can make stale."""
        old, new = self._old, self._new
        if old.bundle_members and instruction in old.bundle_members:
            new.bundle_members[new.size()] = old.bundle_members[instruction]
        new.origins = append(new.origins, old.origins[instruction])
        new.opcodes.append(old.opcodes[instruction])
        new.flags = append(new.flags, old.flags[instruction])
        for operand in range(old.first_operand[instruction], old.first_operand[instruction + 1]):
            new.register = append(new.register, old.register[operand])
            new.lanes = append(new.lanes, old.lanes[operand])
            new.role = append(new.role, old.role[operand] & ~KILLED)
        new.first_operand = append(new.first_operand, len(new.register))
        new.blocks[-1].end = new.size()

    def copy(self, instruction: InstructionId) -> None:
        self.move(instruction)
        self._new.origins[-1] = ~self._old.id_of(instruction)

    def rename(self, registers: dict[int, int]) -> None:
        """Replaces registers in the instruction that was put last."""
        new = self._new
        for operand in new.operands(new.size() - 1):
            new.register[operand] = registers.get(new.register[operand], new.register[operand])

    def finish(self) -> Function:
        return self._new


def reordered(function: Function, reordering: Reordering) -> Function:
    """The version that has this order and these `undef` flags as its own."""
    editor = Editor(function)
    new, starts, flips = editor.finish(), function.first_operand, reordering.undef_flips
    for block in function.blocks:
        editor.begin(block)
        for position in range(block.first, block.end):
            instruction = reordering.order[position]
            editor.move(instruction)
            for operand in range(starts[instruction], starts[instruction + 1]):
                if flips[operand]:
                    new.role[operand - starts[instruction + 1]] ^= UNDEF
    return new
