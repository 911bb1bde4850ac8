"""The handle of a runner, and the search for the unit that kills one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Final

from scheduler_core.results import Failure
from worker.errors import RunnerDied
from worker.llvm.toolchain import Toolchain
from worker.process.python_child import PythonChild, never
from worker.protocol import Job, RunnerFailure, RunnerRequest, Shard, ShardResult, Unit
from worker.stages.failures import attach_reproducers, failed_rows
from worker.stages.split import emitted_shard, narrow

# A crash may be a kill from outside, for which the function in hand is not to blame.
_ATTEMPTS_AFTER_CRASH: Final = 3


class Runner:
    """One long-lived child that turns shards into results. For one thread at a time."""

    def __init__(
        self, usual: Toolchain | None, others: Mapping[str, Toolchain] | None = None
    ) -> None:
        """A shard may name one of the `others` by its build. More may be added to those later."""
        self._usual = usual
        self._others = {} if others is None else others
        self._child = PythonChild(
            "the runner", "worker.runner.main", [usual.locator] if usual else []
        )

    def start(self) -> None:
        """Boot the child in the background, ahead of its first shard."""
        self._child.start()

    def run(self, shard: Shard, job: Job, cancelled: Callable[[], bool] = never) -> ShardResult:
        """Has the child evaluate a shard.

        Raises RunnerDied or Cancelled; the next call then gets a new child. The whole shard must
        finish within the time limit of one unit. Shards take far less unless one unit is to blame,
        and `run_isolating` fails only units that overrun alone.
        """
        toolchain = self._others.get(shard.llvm_build) or self._usual
        assert toolchain is not None
        request = RunnerRequest(shard=shard, job=job, toolchain=toolchain.locator)
        reply_type = tuple[ShardResult | None, RunnerFailure | None]
        result, failure = self._child.ask(request, reply_type, job.time_limit_seconds, cancelled)
        if failure is not None:
            raise RunnerDied(failure.cause, failure.failure, failure.suspect)
        assert isinstance(result, ShardResult)
        return result

    def close(self) -> None:
        self._child.stop()


def run_isolating(
    runner: Runner, shard: Shard, job: Job, cancelled: Callable[[], bool] = never
) -> ShardResult:
    """A row for everything in the shard, whatever its functions do. Raises only Cancelled."""
    attempts = 0
    while True:
        try:
            return runner.run(shard, job, cancelled)
        except RunnerDied as death:
            if len(shard.units) > 1 and death.failure != "disk":
                groups = _regroup(shard.units, death)
                break
            attempts += 1
            if death.failure != "crash" or attempts == _ATTEMPTS_AFTER_CRASH:
                return failed_result(shard, job, _cause(shard, job, death), death.failure)
    parts = (narrow(shard, units, job) for units in groups)
    return merge_results([run_isolating(runner, part, job, cancelled) for part in parts])


def failed_result(shard: Shard, job: Job, cause: str, failure: Failure) -> ShardResult:
    """Failed rows for the whole shard, with a reproducer for each unit."""
    names = shard.functions
    result = ShardResult(rows=failed_rows(shard, job, names, cause, failure))
    result.emitted = emitted_shard(shard, job, None)
    attach_reproducers(shard, job, result)
    return result


def _regroup(units: Sequence[Unit], death: RunnerDied) -> list[Sequence[Unit]]:
    suspects = [unit for unit in units if death.suspect in unit.functions]
    if suspects:
        return [suspects, [unit for unit in units if unit not in suspects]]
    if death.failure == "timeout":  # halving would wait out the limit at every step
        return [[unit] for unit in units]
    middle = len(units) // 2
    return [units[:middle], units[middle:]]


def _cause(shard: Shard, job: Job, death: RunnerDied) -> str:
    cause = death.cause
    if death.failure == "memory":
        cause += f"; the limit is {job.memory_limit_mib} MiB"
    if death.suspect is not None and shard.units[0].functions != (death.suspect,):
        cause += f" (in {death.suspect})"
    return cause


def merge_results(results: Sequence[ShardResult]) -> ShardResult:
    merged = ShardResult(rows=[])
    for result in results:
        merged.rows += result.rows
        merged.files |= result.files
        merged.emitted += result.emitted
        merged.schedules |= result.schedules
        merged.diagnoses |= result.diagnoses
        merged.is_provisional |= result.is_provisional
        for stage, seconds in result.stage_seconds.items():
            merged.stage_seconds[stage] = merged.stage_seconds.get(stage, 0.0) + seconds
    return merged
