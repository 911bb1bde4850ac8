"""Failed rows, and the reproducers that go with them."""

import hashlib
import re
from collections.abc import Iterable
from typing import Final

from scheduler_core.results import Failure, Row
from worker.protocol import Job, Shard, ShardResult
from worker.stages.split import narrow

_UNSAFE_IN_FILE_NAME: Final = re.compile(r"[^A-Za-z0-9_]+")
_LONGEST_STEM: Final = 60


def failed_rows(
    shard: Shard, job: Job, names: Iterable[str], cause: str, failure: Failure
) -> list[Row]:
    kernels = {name for unit in shard.units for name in unit.kernels}
    return [
        Row(
            module=shard.module,
            name=name,
            mcpu=shard.mcpu,
            strategy=strategy,
            status="failed",
            error=cause,
            failure=failure,
            kernel=name in kernels,
        )
        for name in names
        for strategy in job.options.strategies
    ]


def fail_row(row: Row, cause: str, failure: Failure) -> Row:
    return Row(
        module=row.module,
        name=row.name,
        mcpu=row.mcpu,
        strategy=row.strategy,
        status="failed",
        error=cause,
        failure=failure,
        kernel=row.kernel,
    )


def attach_reproducers(shard: Shard, job: Job, result: ShardResult) -> None:
    """Add a module of just its unit for each failed row. A bad input is its own reproducer."""
    unit_of = {name: unit for unit in shard.units for name in unit.functions}
    for row in result.rows:
        if row.status == "failed" and row.failure not in ("input", "removed", "disk"):
            unit = unit_of[row.name]
            row.reproducer = _reproducer_name(shard, unit.functions[0])
            if row.reproducer not in result.files:
                alone = shard if len(shard.units) == 1 else narrow(shard, [unit], job)
                result.files[row.reproducer] = alone.code


def _reproducer_name(shard: Shard, function: str) -> str:
    """The file name of a reproducer. It does not depend on the shard, because no row may."""
    stem = _UNSAFE_IN_FILE_NAME.sub("_", function)[:_LONGEST_STEM]
    digest = hashlib.sha256("\0".join((shard.module, shard.mcpu, function)).encode()).hexdigest()
    return f"{stem}-{digest[:10]}.{'ll' if shard.kind == 'ir' else 'mir'}"
