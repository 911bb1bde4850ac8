"""Gathers what `explain` says of each function of a shard."""

from worker.compilers.interface import Compiler
from worker.diagnosis import Diagnosis
from worker.stages.rows import Rows
from worker.stages.schedule import PrintedOrders, ScheduledShard


def diagnose(
    scheduled: ScheduledShard,
    rows: Rows,
    printed: PrintedOrders,
    compiler: Compiler | None,
    deadline: float,
) -> dict[str, Diagnosis]:
    return {}
