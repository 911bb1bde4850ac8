"""The runner: `python -m worker.runner.main [TOOLCHAIN]` does tasks until stdin closes."""

import functools
import gc
import resource
import sys
from contextlib import suppress
from typing import Final

from scheduler_core.errors import InputError
from worker.errors import WorkFailed
from worker.llvm.discovery import open_locator
from worker.plugin.llc import is_plugin_gone
from worker.process.channel import Parent
from worker.protocol import RunnerFailure, RunnerRequest, ShardResult
from worker.tasks.perform import perform

_MIB: Final = 1 << 20
# The core builds many small objects and few cycles; by default the collector would rescan them
# over and over.
_ALLOCATIONS_PER_COLLECTION: Final = 200_000

_open: Final = functools.cache(open_locator)


def main() -> None:
    for locator in sys.argv[1:]:
        with suppress(InputError):  # the first shard will say so
            _open(locator).prepare_to_lower()  # while the client is still reading its input
    parent = Parent()
    _set_limit(resource.RLIMIT_CORE, 0)
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    for request in parent.requests(RunnerRequest):
        parent.send(_answer(request))


def _answer(request: RunnerRequest) -> tuple[ShardResult | None, RunnerFailure | None]:
    """A MemoryError passes: the next shard deserves a fresh process."""
    # Unlike RLIMIT_AS, this leaves out LLVM's mapped code. Each llc inherits it.
    _set_limit(resource.RLIMIT_DATA, request.job.memory_limit_mib * _MIB)
    try:
        toolchain = _open(request.toolchain)
    except InputError as error:
        return None, RunnerFailure(cause=str(error), failure="llvm")
    try:
        return perform(request.task, request.job, toolchain), None
    except WorkFailed as error:
        if is_plugin_gone(toolchain):  # the next try builds it again, or says why it cannot
            return _answer(request)
        return None, RunnerFailure(cause=error.cause, failure=error.failure, suspect=error.suspect)


def _set_limit(kind: int, limit: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    unbounded = ceiling == resource.RLIM_INFINITY
    resource.setrlimit(kind, (limit if unbounded else min(limit, ceiling), ceiling))


if __name__ == "__main__":
    main()
