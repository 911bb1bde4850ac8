"""What happens to every result as it leaves its runner, on a client and on a worker alike."""

from worker.cache_entry import Cache, entries_of
from worker.llvm.watch import Watch
from worker.protocol import Job, Shard, ShardResult, Task


def accept(task: Task, job: Job, result: ShardResult, watch: Watch, cache: Cache | None) -> None:
    """Names the toolchain in the rows, and caches them at once, so that a stopped run resumes.

    Raises ToolchainChanged if that toolchain may not be the one that has made them.
    """
    watch.check("run again")
    toolchain = watch.toolchain
    if isinstance(task, Shard):  # Built code was made by a toolchain that we do not have.
        for row in result.rows:
            row.toolchain = toolchain.build
    if cache and toolchain.is_identified:
        cache.put_many(entries_of(task, result, job, toolchain.build))
