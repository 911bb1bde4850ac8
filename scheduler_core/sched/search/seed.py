"""Takes over the order that LLVM's scheduler gave a function, as far as our dependences allow."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.mir.function import SYMBOL, Function
from scheduler_core.sched.region_schedule import RegionSchedule
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.support.arrays import positions

_MODULUS: Final = (1 << 41) - 21
_MULTIPLIER: Final = 1_000_003


def in_order(schedule: FunctionSchedule, order: list[int]) -> FunctionSchedule:
    """The schedule that is nearest to this order of the function's instructions."""
    rank = positions(vec[i64](order))
    orders = [
        RegionSchedule(graph, graph.order_by(rank[graph.region.first : graph.region.end]))
        for graph in schedule.analysis.graphs()
    ]
    return schedule.with_regions(orders)


def matched_order(function: Function, theirs: Function) -> list[int]:
    """The order that its instructions have in another version. A wrong match costs only time."""
    numbers: dict[str, int] = {}
    our_codes, their_codes = _codes(function, numbers), _codes(theirs, numbers)
    rank = [0] * function.size()
    for ours, other in zip(function.blocks, theirs.blocks, strict=False):
        places: dict[int, list[int]] = {}
        for position in range(other.end - 1, other.first - 1, -1):
            places.setdefault(their_codes[position], []).append(position)
        latest = int(other.first)
        for instruction in range(ours.first, ours.end):
            found = places.get(our_codes[instruction])
            latest = rank[instruction] = found.pop() if found else latest
    return sorted(range(len(rank)), key=rank.__getitem__)


def _codes(function: Function, numbers: dict[str, int]) -> vec[i64]:
    """A hash of each instruction's opcode and operands, without the flags that scheduling sets."""
    names = [f"%{name}" for name in function.source.register_names]
    names += [each.name for each in reversed(function.physical)]  # a physical one counts back
    registers = vec[i64]([numbers.setdefault(name, len(numbers)) for name in names])
    codes = vec[i64]([numbers.setdefault(each.name, len(numbers)) for each in function.opcodes])
    for instruction in range(function.size()):
        code = codes[instruction]
        for operand in function.operands(instruction):
            code = _mixed(
                _mixed(code, registers[function.register[operand]]), function.lanes[operand]
            )
        for explicit in function.explicit(instruction):
            if explicit & SYMBOL == 0:
                code = _mixed(code, explicit)
        codes[instruction] = code
    return codes


def _mixed(code: i64, value: i64) -> i64:
    return (code * _MULTIPLIER + value % _MODULUS) % _MODULUS
