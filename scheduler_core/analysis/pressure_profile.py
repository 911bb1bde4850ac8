"""Lane-exact pressure at every instruction, counted bottom-up like LLVM's GCNUpwardRPTracker.

At an instruction the peak is the larger of what is live after it plus all that it defines,
and what is live before it plus its early-clobber defs. Like LLVM, we take that maximum for
VGPR and AV classes apart, and then add the two.
"""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.liveness import Liveness
from scheduler_core.analysis.pressure import highest, in_file, pack, vgprs
from scheduler_core.mir.edit import Reordering
from scheduler_core.mir.function import DEF, EARLY_CLOBBER, IN_BUNDLE, SUBREGISTER, UNDEF, Function
from scheduler_core.support.arrays import filled
from scheduler_core.support.kinds import InstructionId, LaneMask, OperandId, Pressure, RegisterId
from scheduler_core.target.registers import AV, count_registers


@final
class PressureProfile:
    """The packed register pressure at each position of an order."""

    def __init__(self, function: Function, liveness: Liveness, order: vec[i64]) -> None:
        self.order = order
        self.after = filled(len(order), 0)
        self.at = filled(len(order), 0)
        self.peak: Pressure = 0
        self.live_after = filled(len(function.register), 0)  # by operand: its register's lanes
        self._function = function
        self._reads = liveness.reads
        self._live = filled(len(function.register_file), 0)
        self._current: i64 = 0  # without AV classes
        self._current_av: i64 = 0
        changes, after, at = liveness.changes, self.after, self.at
        for index in range(len(function.blocks) - 1, -1, -1):
            for item in range(changes.start[index + 1], changes.start[index + 2]):
                change = changes.items[item]
                self._set_live(liveness.register[change], liveness.above[change])
            block = function.blocks[index]
            self.peak = highest(self.peak, self._current + self._current_av)
            for position in range(block.end - 1, block.first - 1, -1):
                after[position] = self._current + self._current_av
                at[position] = self._recede(order[position])
                self.peak = highest(self.peak, at[position])

    def reordering(self) -> Reordering:
        """The order, with `undef` on the partial defs that no other lane lives across.

        A tuple that is built once keeps a single `undef`, even if its parts no longer overlap in
        time: a second would cut its live interval in two, which llc's verifier refuses.
        """
        function, starts = self._function, self._function.first_operand
        reordering = Reordering(self.order, filled(len(function.register), 0))
        rebuilt = _rebuilt_registers(function)
        begun_in = filled(len(function.register_file), -1)  # the block of the latest partial def
        for index, block in enumerate(function.blocks):
            if not reordering.reorders(block):
                continue
            for position in range(block.first, block.end):
                instruction = self.order[position]
                for operand in range(starts[instruction], starts[instruction + 1]):
                    role, register = function.role[operand], function.register[operand]
                    if role & DEF and role & SUBREGISTER:
                        continues = begun_in[register] == index and not rebuilt[register]
                        undef = not continues and self._surviving(instruction, operand) == 0
                        reordering.undef_flips[operand] = 1 if undef != (role & UNDEF != 0) else 0
                        begun_in[register] = index
        return reordering

    def _surviving(self, instruction: InstructionId, operand: OperandId) -> LaneMask:
        """The lanes of the operand's register that live across the instruction."""
        function = self._function
        surviving = self.live_after[operand]
        starts, register = function.first_operand, function.register[operand]
        for other in range(starts[instruction], starts[instruction + 1]):
            if function.register[other] == register and function.role[other] & DEF:
                surviving &= ~function.lanes[other]
        return surviving

    def _recede(self, instruction: InstructionId) -> i64:
        """Moves above the instruction, and returns the peak at it."""
        function, live, live_after = self._function, self._live, self.live_after
        first, end = function.first_operand[instruction], function.first_operand[instruction + 1]
        for operand in range(first, end):
            if function.register[operand] >= 0:
                live_after[operand] = live[function.register[operand]]
        defined: i64 = 0
        defined_av: i64 = 0
        early: i64 = 0
        early_av: i64 = 0
        for operand in range(first, end):
            register, role = function.register[operand], function.role[operand]
            if register < 0 or role & DEF == 0:
                continue
            file = function.register_file[register]
            # A bundle's header repeats what its members define.
            lanes = i64(0) if role & IN_BUNDLE else function.lanes[operand]
            size = in_file(file, count_registers(lanes))
            early_size = size if role & EARLY_CLOBBER else i64(0)
            if file == AV:
                defined_av += size
                early_av += early_size
            else:
                defined += size
                early += early_size
            self._set_live(register, live[register] & ~function.lanes[operand])
        defined += self._current
        defined_av += self._current_av
        for operand in range(first, end):
            if self._reads[operand]:
                register = function.register[operand]
                self._set_live(register, live[register] | self._reads[operand])
        either = max(vgprs(defined_av), vgprs(self._current_av + early_av))
        return highest(defined, self._current + early) + pack(0, either, 0)

    def _set_live(self, register: RegisterId, lanes: LaneMask) -> None:
        previous = self._live[register]
        if lanes != previous:
            self._live[register] = lanes
            file = self._function.register_file[register]
            change = in_file(file, 1) * (count_registers(lanes) - count_registers(previous))
            if file == AV:
                self._current_av += change
            else:
                self._current += change


def _rebuilt_registers(function: Function) -> vec[i64]:
    """Marks with 1 each register of which a lane is written twice, or written and discarded."""
    written = filled(len(function.register_file), 0)
    rebuilt = filled(len(function.register_file), 0)
    for operand in range(len(function.register)):
        register, role = function.register[operand], function.role[operand]
        if register >= 0 and role & DEF:
            touched = i64(-1) if role & UNDEF else function.lanes[operand]
            # Defs that share a bundle take effect together, so each needs its own flag.
            if written[register] & touched or role & IN_BUNDLE:
                rebuilt[register] = 1
            written[register] |= function.lanes[operand]
    return rebuilt
