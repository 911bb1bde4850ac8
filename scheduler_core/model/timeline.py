"""One trip through some blocks, for a lone wave whose loads go to memory."""

from typing import Final, NamedTuple

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.model.costs import COUNTERS, LOAD, LOCAL, WAIT, CostTable
from scheduler_core.model.program import Program
from scheduler_core.model.wave import Wave, cases

_OF_COUNTER: Final = ("loads", "stores", "lds", "scalar-loads")


class Issue(NamedTuple):
    instruction: int
    stall: int  # the clocks that the wave waits before it
    cause: str  # of that: what a counter counts, "unit" or "result"
    clocks: int  # that it takes to issue
    loads: int  # in flight afterwards


def timeline(
    program: Program, order: vec[i64], table: CostTable, blocks: list[int], is_loop: bool
) -> list[Issue]:
    """The issue of each instruction of these blocks. `order` counts the program's instructions.

    Of a loop it is the second trip, which has to wait for what the first has started.
    """
    wave = Wave(program, table, cases(table.hardware)[1])
    wave.enter(is_loop)
    issues: list[Issue] = []
    for _ in range(1 + is_loop):
        issues = []
        for block in blocks:
            for at in range(program.blocks[block].first, program.blocks[block].end):
                cost, start = program.costs[at], wave.now
                if cost.kind == WAIT:
                    cause = _cause_of_wait(program, table, wave, at)
                else:
                    cause = "unit" if wave.unit_is_free_at(cost.unit) > start else "result"
                wave.run(order, at, at + 1)
                stall = wave.now - start - cost.issue
                issues.append(
                    Issue(at, stall, cause * (stall > 0), cost.issue, wave.in_flight(LOAD))
                )
    return issues


def _cause_of_wait(program: Program, table: CostTable, wave: Wave, instruction: int) -> str:
    """Where LDS and scalar loads share a counter, the last access of either kind names it."""
    counter = wave.awaited(program.waits[instruction])
    for at in reversed(range(instruction if counter == LOCAL else 0)):
        kind = program.costs[at].kind
        if kind < COUNTERS and table.counter(kind) == LOCAL:
            return _OF_COUNTER[kind]
    return _OF_COUNTER[counter]
