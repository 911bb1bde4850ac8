"""This machine's share of the work: a fixed number of threads, and a runner for each."""

import itertools
import os
import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, Final, NamedTuple, Self, TypeVar

from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, ShardResult, Task
from worker.runner.handle import Runner, run_isolating

T = TypeVar("T")

# Any task for a runner goes before the next command of a build, whose output would only pile up.
_AFTER_ALL_TASKS: Final = 1
_BEFORE_ALL_WORK: Final = -(1 << 62)


def core_count() -> int:
    return len(os.sched_getaffinity(0))


class _Waiting(NamedTuple):
    rank: int  # the lowest goes first
    arrival: int
    work: Callable[[], object] | None  # None ends a thread
    future: Future[Any]


class Pool:
    """Does at most `size` things at once. Leaving it, by any route, ends every runner.

    A task may name any of `toolchains` by its build, and more may be added to those later.
    """

    def __init__(
        self, size: int, usual: Toolchain | None, toolchains: Mapping[str, Toolchain] | None = None
    ) -> None:
        self.size = size
        self._runners = [Runner(usual, toolchains) for _ in range(size)]
        self._idle: queue.LifoQueue[Runner] = queue.LifoQueue()  # so that few ever boot
        self._waiting: queue.PriorityQueue[_Waiting] = queue.PriorityQueue()
        self._arrivals = itertools.count()
        self._threads = 0
        self._closing = threading.Event()
        for runner in self._runners:
            self._idle.put(runner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        for _ in range(self._threads):
            self._waiting.put(_Waiting(_BEFORE_ALL_WORK, next(self._arrivals), None, Future()))
        for _ in self._runners:  # A busy one notices within a moment, and comes back.
            self._idle.get().close()

    def warm_up(self) -> None:
        """Boots one runner in the background, as while the first input is read."""
        self._runners[-1].start()

    def submit(self, task: Task, job: Job) -> Future[ShardResult]:
        """Has a runner do the task. Of those that wait, the costliest starts first."""
        return self._enqueue(-task.cost, partial(self._on_a_runner, task, job))

    def call(self, work: Callable[[], T]) -> Future[T]:
        """Does work that starts processes of its own, in a runner's place."""
        return self._enqueue(_AFTER_ALL_TASKS, work)

    def _enqueue(self, rank: int, work: Callable[[], T]) -> Future[T]:
        future = Future[T]()
        self._waiting.put(_Waiting(rank, next(self._arrivals), work, future))
        if self._threads < self.size:
            self._threads += 1
            # Unlike an executor's threads, these do not keep Ctrl-C waiting for a long compile.
            threading.Thread(target=self._serve, name="pool", daemon=True).start()
        return future

    def _serve(self) -> None:
        while (waiting := self._waiting.get()).work:
            try:
                waiting.future.set_result(waiting.work())
            except BaseException as error:
                waiting.future.set_exception(error)

    def _on_a_runner(self, task: Task, job: Job) -> ShardResult:
        runner = self._idle.get()
        try:
            return run_isolating(runner, task, job, self._closing.is_set)
        finally:
            self._idle.put(runner)
