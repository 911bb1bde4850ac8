"""Runs memory instructions: it records their addresses, and loads what is known.

That is the kernel's arguments, its dispatch packet, what it has spilled, and what was recorded.
"""

from typing import Final, final

from librt.vecs import append
from mypy_extensions import i64

from scheduler_core.execution.arithmetic import WORD, extended, signed
from scheduler_core.execution.banks import Conflicts
from scheduler_core.execution.image import Image
from scheduler_core.execution.local_memory import LocalMemory
from scheduler_core.execution.operands import FIRST_VECTOR, Operand
from scheduler_core.execution.registers import LANE_BIT, LANE_BITS, LANES, Registers
from scheduler_core.execution.steps import (
    ATOMIC,
    BARRIER,
    BUFFER_ACCESS,
    GLOBAL_ACCESS,
    LDS_ACCESS,
    READS,
    SCALAR_ACCESS,
    SCRATCH_ACCESS,
    Step,
    word_source,
)
from scheduler_core.execution.trace import ADDRESSES, Access, Trace
from scheduler_core.execution.vector_unit import ALL_LANES
from scheduler_core.support.arrays import filled
from scheduler_core.target.addresses import LDS_REGION, REGION_BITS, SCRATCH_REGION

_ADDRESS: Final = (1 << 48) - 1
_SCRATCH: Final = SCRATCH_REGION << REGION_BITS
_FRAME_BITS: Final = 18  # of one lane's scratch
_MOST_SLOTS: Final = 2048
_ARRAY_WORDS: Final = 64  # that a store to an unknown element may reach
_SEEN: Final = 512


@final
class MemoryUnit:
    def __init__(
        self, registers: Registers, image: Image, line_bits: i64, banks: i64, size: i64
    ) -> None:
        """`size` counts the instructions."""
        self.trace = Trace()
        self.wave: i64 = 0
        self.local = LocalMemory()
        self.conflicts = Conflicts(banks, size)
        self._registers = registers
        self._image = image
        self._line_bits = line_bits
        self._addresses = filled(LANES, 0)
        self._slots: dict[int, int] = {}  # the register that stands for each word of scratch
        self._seen = filled(_SEEN, -1)  # by a line's hash, where it last was in the trace

    def run(self, step: Step) -> i64:
        """Returns the work that it took."""
        file, action = self._registers, step.action
        if action == SCALAR_ACCESS:
            return self._scalar(step)
        if action == BARRIER:
            self.local.pass_barrier()
            return 0
        if file.active == 0:
            return 1
        if step.writes_lds:
            self.local.lose_track()
        if action == LDS_ACCESS:
            return self._local(step)
        if action == GLOBAL_ACCESS:
            base, limit = file.scalar(step.b) & _ADDRESS, i64(-1)
        elif action == BUFFER_ACCESS:
            base, limit = file.scalar(step.b) & _ADDRESS, self._records(step)
        elif action == SCRATCH_ACCESS:
            base, limit = _SCRATCH + signed(file.scalar(step.b) & WORD), -1
        else:
            self._start(step, 0, True).lanes = file.lanes
            file.forget(step.result)
            return 1
        offset = file.scalar(step.c) & WORD
        if action == BUFFER_ACCESS and base >> REGION_BITS == SCRATCH_REGION:
            offset, limit = offset // file.lanes, -1  # it counts the bytes of the whole wave
        active = self._find_addresses(step, base + offset, limit)
        return self._access(step, active)

    def _access(self, step: Step, active: i64) -> i64:
        file, addresses = self._registers, self._addresses
        first, is_guessed = addresses[file.first_active()], self._is_guessed(step)
        is_alike = step.a.count == 0 or file.spread[step.a.register] == 0
        region = first >> REGION_BITS
        if region == SCRATCH_REGION:
            return self._scratch(step, first, is_guessed, is_alike)
        if region != LDS_REGION:
            self._touch(self._start(step, first, is_guessed), active, step.size)
        elif step.code != READS:
            self.local.lose_track()
        if is_guessed or not self._image.may_know(first):
            file.forget(step.result)
        elif step.is_plain_load and step.result.register >= FIRST_VECTOR:
            self._load(step, active, is_alike)
        else:
            for lane in range(file.lanes if step.code != READS else 0):
                if active >> lane & 1:
                    self._image.overwrite(addresses[lane], step.size)
            file.forget(step.result)
        return 3 * ALL_LANES

    def _load(self, step: Step, within: i64, is_alike: bool) -> None:
        """Gives each lane what is known at its address. Those beyond a buffer's limit get 0."""
        file, addresses = self._registers, self._addresses
        for index in range(step.result.count):
            register = step.result.register + index
            if is_alike and within == file.active:
                word = self._word(step, addresses[file.first_active()], index)
                file.put_alike(register, max(word, 0), word >> 63)
                continue
            file.expand(register)
            doubt: i64 = 0
            for lane in range(file.lanes):
                if file.active >> lane & 1:
                    word = self._word(step, addresses[lane], index) if within >> lane & 1 else 0
                    file.values[(register << LANE_BITS) + lane] = max(word, 0)
                    doubt |= LANE_BIT[lane] & word >> 63
            file.mark(register, doubt)

    def _records(self, step: Step) -> i64:
        """The size of a buffer, beyond which lanes do nothing; -1 if it is not known."""
        register, file = step.b.register + 2, self._registers
        return -1 if file.doubt[register] or step.a.count > 1 else file.lane(register, 0)

    def _find_addresses(self, step: Step, base: i64, limit: i64) -> i64:
        """Fills in each lane's address, and returns the lanes that are within the limit."""
        file, addresses, active = self._registers, self._addresses, self._registers.active
        low, values = file.place(step.a, 0), file.values
        at_low, of_low, base = low << LANE_BITS, file.spread[low], base + step.offset
        if step.a.count > 1:
            at_high, of_high = low + 1 << LANE_BITS, file.spread[low + 1]
            for lane in range(file.lanes):
                high = (values[at_high + (lane & of_high)] & 0xFFFF) << 32
                addresses[lane] = base + high + values[at_low + (lane & of_low)] & _ADDRESS
            return active
        for lane in range(file.lanes):
            offset = values[at_low + (lane & of_low)]
            addresses[lane] = base + offset & _ADDRESS
            if 0 <= limit <= offset and file.doubt[low] == 0:
                active &= ~LANE_BIT[lane]
        return active

    def _is_guessed(self, step: Step) -> bool:
        file = self._registers
        doubt = file.bits_in_doubt(step.b) | file.bits_in_doubt(step.c)
        for register in range(step.a.register, step.a.register + min(step.a.count, 2)):
            doubt |= file.lanes_in_doubt(register) & file.active
        return doubt != 0

    def _start(self, step: Step, address: i64, is_guessed: bool) -> Access:
        trace = self.trace
        access = Access(step, len(trace.blocks) - 1, address, len(trace.lines))
        access.is_guessed = is_guessed
        trace.accesses.append(access)
        if is_guessed:
            trace.presumed |= ADDRESSES
        return access

    def _touch(self, access: Access, active: i64, size: i64) -> None:
        """Records the lines of the active lanes' addresses."""
        addresses, bits = self._addresses, self._line_bits
        last_address = last_line = quad = i64(-1)
        lanes = places = loose = lowest = highest = i64(0)
        for lane in range(self._registers.lanes):
            if active >> lane & 1:
                address = addresses[lane]
                line, end = address >> bits, address + size - 1 >> bits
                lanes, places = lanes + 1, places + i64(address != last_address)
                if lane >> 2 != quad:
                    lowest = highest = address
                elif highest - lowest < 4 * size:
                    lowest, highest = min(lowest, address), max(highest, address)
                    loose += i64(highest - lowest >= 4 * size)
                if line != last_line:
                    self._add_line(access, line)
                if end != line:
                    self._add_line(access, end)
                last_address, last_line, quad = address, end, lane >> 2
        if access.step.code == ATOMIC:  # Lanes contend for an address even if they are far apart.
            places = len(
                {addresses[lane] for lane in range(self._registers.lanes) if active >> lane & 1}
            )
        access.lanes, access.places, access.loose_quads = lanes, places, loose

    def _add_line(self, access: Access, line: i64) -> None:
        trace, seen = self.trace, self._seen
        slot = (line & 0x3FFFFFFF) * 0x61C88647 >> 22 & _SEEN - 1
        while access.first_line <= seen[slot] < access.end_line:
            if trace.lines[seen[slot]] == line:
                return
            slot = slot + 1 & _SEEN - 1
        seen[slot] = access.end_line
        trace.lines = append(trace.lines, line)
        access.end_line += 1

    def start_wave(self, trace: Trace, wave: i64) -> None:
        self.trace, self.wave, self._seen = trace, wave, filled(_SEEN, -1)
        self.conflicts.waves += 1

    def _scalar(self, step: Step) -> i64:
        file = self._registers
        address = (file.scalar(step.b) & _ADDRESS) + signed(file.scalar(step.c) & WORD)
        address, is_guessed = address + step.offset & _ADDRESS, self._is_guessed(step)
        access = self._start(step, address, is_guessed)
        access.lanes = access.places = 1
        self._add_line(access, address >> self._line_bits)
        for index in range(step.result.count if step.result.register < FIRST_VECTOR else 0):
            word = -1 if is_guessed else self._word(step, address, index)
            file.put_word(step.result.register + index, max(word, 0), word >> 63)
        return 4

    def _word(self, step: Step, address: i64, index: i64) -> i64:
        """What one register of a load gets; -1 if that is not known."""
        size, source = min(step.size, 4), word_source(step.position, index)
        word = self._image.value(address + 4 * index, size, source)
        return extended(word, size) if step.is_signed and word >= 0 else word

    def _local(self, step: Step) -> i64:
        file, position = self._registers, step.position
        is_counted = step.a.count == 1 and self.conflicts.counts_run(position)
        is_sampled = is_counted and self.conflicts.is_due(position)
        if is_counted and not is_sampled:
            self.conflicts.repeat(position)
        elif is_sampled and not self._is_guessed(step):
            self._find_addresses(step, 0, -1)
            self.conflicts.sample(self._addresses, file.active, file.lanes, step)
        if self.local.is_followed:
            self._follow_local(step)
        else:
            file.forget(step.result)
        return 2 * ALL_LANES if is_sampled else 1

    def _follow_local(self, step: Step) -> None:
        file, local = self._registers, self.local
        is_placed = step.a.count == 1 and not self._is_guessed(step)
        if is_placed:
            self._find_addresses(step, -step.offset, -1)
        local.stores_read = []
        if is_placed and step.is_plain_load:
            local.load(file, step, self._addresses)
            return
        if is_placed and step.code != READS:
            local.store(file, step, self._addresses)
        elif step.code != READS:
            local.lose_track()
        file.forget(step.result)

    def _scratch(self, step: Step, first: i64, is_guessed: bool, is_alike: bool) -> i64:
        """The words of all lanes are interleaved in scratch, so one offset makes whole lines."""
        file, addresses = self._registers, self._addresses
        access, words = self._start(step, first, is_guessed), min(step.size + 3 >> 2, 4)
        frame, offset = _SCRATCH + (self.wave << _FRAME_BITS + LANE_BITS), first >> 2 & 0xFFFF
        is_exact = is_alike and not is_guessed and step.size >= 4
        if step.code != READS and not is_exact:
            self._overwrite(_ARRAY_WORDS if is_guessed and not is_alike else words)
        for lane in range(file.lanes):
            addresses[lane] = frame + 4 * ((addresses[lane] >> 2 & 0xFFFF) * file.lanes + lane)
        for _ in range(words):
            self._touch(access, file.active, 4)
            for lane in range(file.lanes):
                addresses[lane] += 4 * file.lanes
        if step.code == READS:
            self._reload(step.result, offset if is_exact else -1)
        elif is_exact:
            self._spill(step.extra, offset)
        return (1 + 2 * words) * ALL_LANES

    def _overwrite(self, words: i64) -> None:
        """Forgets so many words from each active lane's address on. Spills beyond them stay."""
        file, starts = self._registers, set[int]()
        for lane in range(file.lanes if self._slots else 0):
            if file.active >> lane & 1:
                starts.add(self._addresses[lane] >> 2 & 0xFFFF)
        for word in {start + index for start in starts for index in range(words)}:
            if word in self._slots:
                file.put_alike(self._slots[word], 0, -1)

    def _spill(self, data: Operand, offset: i64) -> None:
        for index in range(data.count):
            if offset + index not in self._slots and len(self._slots) < _MOST_SLOTS:
                self._slots[offset + index] = self._registers.add()
            if offset + index in self._slots:
                self._registers.copy(self._slots[offset + index], data.register + index)

    def _reload(self, result: Operand, offset: i64) -> None:
        self._registers.forget(result)
        for index in range(result.count if offset >= 0 and result.register >= FIRST_VECTOR else 0):
            if offset + index in self._slots:
                self._registers.copy(result.register + index, self._slots[offset + index])
