"""A rough measure of what one wave does, by which the groups of a launch are weighed."""

from typing import Final, NamedTuple

from scheduler_core.execution.code import Code
from scheduler_core.execution.steps import READS, SCALAR_ACCESS
from scheduler_core.execution.trace import Trace
from scheduler_core.target.addresses import REGION_BITS, SCRATCH_REGION

# The instructions that a SIMD issues while its share of the memory system moves one cache line.
# Many of the lines that are read come from a cache, and those that are written must all go out.
_FOR_A_READ: Final = 8
_FOR_A_WRITE: Final = 16


class Effort(NamedTuple):
    work: float  # all three of the following, in instructions
    instructions: float
    read: float  # cache lines
    written: float


def effort_of(code: Code, trace: Trace) -> Effort:
    """Scratch is left out, so that a version that spills more weighs its groups alike."""
    read = written = 0.0
    for access in trace.accesses:
        if access.step.action != SCALAR_ACCESS and access.address >> REGION_BITS != SCRATCH_REGION:
            lines = float(access.end_line - access.first_line) * trace.weights[access.visit]
            if access.step.code == READS:
                read += lines
            else:
                written += lines
    instructions = code.instructions_run(trace)
    work = instructions + _FOR_A_READ * read + _FOR_A_WRITE * written
    return Effort(work, instructions, read, written)


def mean_of(efforts: list[tuple[Effort, float]]) -> Effort:
    """Each comes with its share."""
    return Effort(
        sum([each.work * share for each, share in efforts]),
        sum([each.instructions * share for each, share in efforts]),
        sum([each.read * share for each, share in efforts]),
        sum([each.written * share for each, share in efforts]),
    )


def ratios(effort: Effort, own: Effort) -> Effort:
    """Each part as a multiple of `own`'s, or 0 where `own` has none of it."""
    return Effort(
        *[part / whole if whole else 0.0 for part, whole in zip(effort, own, strict=True)]
    )
