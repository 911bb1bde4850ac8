"""Failed rows, and the reproducers that go with them."""

import hashlib
import re
import shlex
from collections.abc import Iterable
from typing import Final

from scheduler_core.results import Failure, Row
from scheduler_core.text import readable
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


def removed_row(shard: Shard, name: str, strategy: str) -> Row:
    """The row of a function for which LLVM has made no code."""
    is_kernel = any(name in unit.kernels for unit in shard.units)
    row = Row(module=shard.module, name=name, mcpu=shard.mcpu, strategy=strategy, kernel=is_kernel)
    cause = f"LLVM removed this function; it may need features that {shard.mcpu} lacks"
    return fail_row(row, cause, "llvm" if is_kernel else "removed")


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
                result.files[row.reproducer] = _how_to_run(alone, job, row) + alone.code


def _how_to_run(shard: Shard, job: Job, row: Row) -> bytes:
    """Comments for the top of a reproducer. LLVM's own failures need nothing but llc."""
    flags, level = [*shard.llvm_flags, *job.llc_args], shard.opt_level
    ours = ["gcnsched", "submit", f"--mcpu={shard.mcpu}", f"--opt-level={level}", "--no-cache"]
    ours += [f"--strategy={','.join(job.options.strategies)}", *["--verify"] * job.verify]
    ours += ["--expensive-checks"] * job.options.expensive_checks
    lines = [f"{row.name} fails: {row.error}", "To see it again, with this file for %s:"]
    lines.append(f"RUN: {shlex.join(ours + [f'--llc-arg={each}' for each in flags])} %s")
    if row.failure in ("llvm", "crash", "timeout", "memory") and shard.kind == "ir":
        lines.append(
            f"RUN: {shlex.join(['llc', f'-O{level}', f'-mcpu={shard.mcpu}', *flags])} < %s"
        )
    mark = ";" if shard.kind == "ir" else "#"
    return "".join(f"{mark} {' '.join(readable(each).split())}\n" for each in lines).encode()


def _reproducer_name(shard: Shard, function: str) -> str:
    """The file name of a reproducer. It does not depend on the shard, because no row may."""
    stem = _UNSAFE_IN_FILE_NAME.sub("_", function)[:_LONGEST_STEM]
    digest = hashlib.sha256("\0".join((shard.module, shard.mcpu, function)).encode()).hexdigest()
    return f"{stem}-{digest[:10]}.{'ll' if shard.kind == 'ir' else 'mir'}"
