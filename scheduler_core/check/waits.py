"""Checks final assembly for a register that is used while a load may still be writing it.

The hardware does not stall for a load's result. A wait names a counter and a count, and lets the
wave go on once no more than that many of the counter's accesses are unfinished. Those end in
order, apart from scalar ones. So a load has ended if at least that many were issued after it.

LLVM adds these waits for its own loads, and none for those in inline assembly.
"""

import re
from heapq import heappop, heappush
from typing import Final, final

from scheduler_core.check.assembly_flow import Statement, read_blocks

# The counters, as bits. Before gfx12 the first has all vector loads.
_LOAD: Final = 1
_SAMPLE: Final = 2
_BVH: Final = 4
_LDS: Final = 8
_SCALAR: Final = 16
_EVERY: Final = 31
_COUNTERS: Final = {
    "vmcnt": _LOAD | _SAMPLE | _BVH,
    "lgkmcnt": _LDS | _SCALAR,
    "loadcnt": _LOAD,
    "samplecnt": _SAMPLE,
    "bvhcnt": _BVH,
    "dscnt": _LDS,
    "kmcnt": _SCALAR,
}
_LARGEST_COUNT: Final = 63

_VECTOR: Final = ("global_", "buffer_", "tbuffer_", "scratch_", "flat_", "image_", "cluster_")
_SCALAR_RESULT: Final = re.compile(
    r"s_(?:(?:buffer_|scratch_)?load|mem(?:real)?time|sendmsg_rtn|get_barrier_state)"
)
_LDS_RESULT: Final = re.compile("read|load|rtn|permute|swizzle|append|consume|ordered_count")
_RETURNS_OLD_VALUE: Final = re.compile(r"\b(?:glc|sc0|th:\w*(?:return|_rt_return))\b")
_TO_LDS: Final = re.compile(r"(?:\b|_)lds(?:\b|_)")
_REGISTER: Final = re.compile(r"(?<![\w.$])([sva])(?:(\d{1,4})\b|\[(\d{1,4})(?: ?: ?(\d{1,4}))?\])")
_FIRST_BIT: Final = {"s": 0, "a": 128, "v": 384}
_NAMED_COUNT: Final = re.compile(r"(vmcnt|lgkmcnt)(?:_sat)? ?\( ?(\w+) ?\)")
_NUMBER: Final = re.compile(r"0x[0-9a-f]{1,8}|0|[1-9]\d{0,8}")


@final
class _Load:
    """A load that may still be in flight.

    A flat load in inline assembly is two of these, since it must outlast both its counters.
    """

    def __init__(self, statement: Statement, counters: int, registers: int) -> None:
        self.statement = statement
        self.counters = counters  # a wait on any of them ends it
        self.registers = registers


@final
class _Effect:
    """What one statement does."""

    def __init__(self, statement: Statement, generation: int) -> None:
        self.statement = statement
        self.waits = _waits(statement, generation)
        self.counters = _counters(statement, generation)
        self.loads: list[_Load] = []
        self._operands = statement.operands
        self._used = -1
        if self.counters and _has_result(statement):
            result, _, self._operands = statement.operands.partition(",")
            self.loads = _loads(statement, self.counters, _registers(result))

    def used(self) -> int:
        """The registers that it names, as bits, apart from the result of a load."""
        if self._used < 0:
            self._used = _registers(self._operands)
        return self._used


Pending = dict[_Load, int]  # each with the fewest accesses that can have been issued after it


def use_before_wait(assembly: str, generation: int) -> str | None:
    """The first such use in one function, in words."""
    blocks = read_blocks(assembly)
    effects = [[_Effect(each, generation) for each in block.statements] for block in blocks]
    at_entry: dict[int, Pending] = {0: {}}
    queue, queued = [0], {0}
    while queue:
        number = heappop(queue)
        queued.remove(number)
        pending = at_entry[number].copy()
        for effect in effects[number]:
            for load in pending:
                if load.registers & effect.used():
                    return f"'{effect.statement.text}' does not wait for '{load.statement.text}'"
            pending = _after(effect, pending)
        for successor in blocks[number].successors:
            if _merge(pending, successor, at_entry) and successor not in queued:
                queued.add(successor)
                heappush(queue, successor)
    return None


def _after(effect: _Effect, pending: Pending) -> Pending:
    for counters, count in effect.waits:
        pending = {
            load: later
            for load, later in pending.items()
            if not (load.counters & counters and later >= count)
        }
    if effect.counters & ~_SCALAR:
        for load in list(pending):
            if load.counters & effect.counters:
                pending[load] = min(pending[load] + 1, _LARGEST_COUNT)
    for load in effect.loads:
        pending[load] = 0
    return pending


def _merge(pending: Pending, block: int, at_entry: dict[int, Pending]) -> bool:
    """Adds one more path into a block. Returns whether the block must be walked again."""
    has_changed = block not in at_entry
    known = at_entry.setdefault(block, {})
    for load, later in pending.items():
        if later < known.get(load, _LARGEST_COUNT + 1):
            known[load] = later
            has_changed = True
    return has_changed


def _counters(statement: Statement, generation: int) -> int:
    """The wait counters that count this load."""
    name = statement.mnemonic
    if name.startswith("ds_"):
        return 0 if name in ("ds_param_load", "ds_direct_load") else _LDS
    if name.startswith("s_"):
        return _SCALAR if "atomic" in name or _SCALAR_RESULT.match(name) else 0
    if not name.startswith(_VECTOR):
        return 0
    lds = _LDS if name.startswith("flat_") else 0
    if generation >= 10 and not ("load" in name or "inv" in name or _has_result(statement)):
        return lds  # stores have a counter of their own
    if generation >= 12 and "bvh" in name:
        return _BVH
    if generation >= 12 and re.search("sample|gather|msaa|get_lod", name):
        return _SAMPLE
    return _LOAD | lds


def _has_result(access: Statement) -> bool:
    name = access.mnemonic
    if name.startswith("ds_"):
        return _LDS_RESULT.search(name) is not None
    if "atomic" in name:
        return _RETURNS_OLD_VALUE.search(access.operands) is not None
    if name.startswith("image_"):
        return "store" not in name
    return name.startswith("s_") or ("load" in name and _TO_LDS.search(access.text) is None)


def _loads(statement: Statement, counters: int, registers: int) -> list[_Load]:
    if statement.is_inline:
        each = (_LOAD, _LDS) if counters == _LOAD | _LDS else (counters,)
        return [_Load(statement, counter, registers) for counter in each]
    # LLVM may know which memory a flat load reaches, and which half of a register is in use.
    return [] if "d16" in statement.mnemonic else [_Load(statement, counters, registers)]


def _waits(statement: Statement, generation: int) -> list[tuple[int, int]]:
    """Pairs of counters and a count. A count that is no plain number waits for nothing."""
    name, operands = statement.mnemonic, statement.operands
    if name.startswith(("s_swappc", "s_swap_pc", "s_call", "s_wait_idle")):
        return [(_EVERY, 0)]  # a callee starts by waiting for everything
    if not name.startswith("s_wait"):
        return []
    number = operands.rpartition(",")[2].strip()
    if not _NUMBER.fullmatch(number):
        named = [each for each in _NAMED_COUNT.findall(operands) if _NUMBER.fullmatch(each[1])]
        return [(_COUNTERS[counter], int(count, 0)) for counter, count in named]
    value = int(number, 0)
    if name == "s_waitcnt":
        return _packed_counts(value, generation)
    names = name.split("_")[2:]
    counts = [value >> 8 & 63, value & 63] if len(names) == 2 else [value]
    return [(_COUNTERS.get(each, 0), count) for each, count in zip(names, counts, strict=False)]


def _packed_counts(value: int, generation: int) -> list[tuple[int, int]]:
    """The fields of `s_waitcnt`'s immediate, from the manuals of each instruction set."""
    if generation >= 11:
        vector, local = value >> 10 & 63, value >> 4 & 63
    else:
        vector = value & 15 | (value >> 10 & 48 if generation >= 9 else 0)
        local = value >> 8 & (63 if generation == 10 else 15)
    return [(_COUNTERS["vmcnt"], vector), (_COUNTERS["lgkmcnt"], local)]


def _registers(operands: str) -> int:
    bits = 0
    for file, single, first, last in _REGISTER.findall(operands):
        start, end = int(single or first), int(single or last or first)
        bits |= (1 << max(end - start + 1, 0)) - 1 << _FIRST_BIT[file] + start
    return bits
