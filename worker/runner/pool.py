"""Runners on this machine, each driven by a thread of its own."""

import itertools
import os
import queue
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Final, Self

from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, Shard, ShardResult
from worker.runner.handle import Runner, run_isolating

# Shards are cut this far ahead, so that the costliest of many modules can start first.
_LOOKAHEAD_BYTES: Final = 64 << 20


def core_count() -> int:
    return len(os.sched_getaffinity(0))


class Pool:
    """A context manager: leaving it, by any route, ends every runner."""

    def __init__(
        self,
        usual: Toolchain | None,
        job: Job,
        size: int,
        others: Mapping[str, Toolchain] | None = None,
    ) -> None:
        self._job = job
        self._size = size
        self._runners = [Runner(usual, others) for _ in range(size)]
        self._idle: queue.LifoQueue[Runner] = queue.LifoQueue()  # so that few ever boot
        self._waiting: queue.PriorityQueue[tuple[int, int, Shard]] = queue.PriorityQueue()
        self._done: queue.SimpleQueue[Future[tuple[Shard, ShardResult]]] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="runner")
        self._arrivals = itertools.count()
        self._closing = threading.Event()
        self._unfinished = 0
        self._unfinished_bytes = 0
        for runner in self._runners:
            self._idle.put(runner)

    def __enter__(self) -> Self:
        self._runners[-1].start()  # it boots while the first input is read
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        for runner in self._runners:
            runner.close()

    def results(
        self, work: Iterable[Shard | ShardResult]
    ) -> Iterator[tuple[Shard | None, ShardResult]]:
        """Each result with its shard, as they finish. Those already in `work` pass through."""
        for item in work:
            if isinstance(item, ShardResult):
                yield None, item
                continue
            self._add(item)
            while self._is_full() or not self._done.empty():
                yield self._take()
        while self._unfinished:
            yield self._take()

    def _is_full(self) -> bool:
        return self._unfinished > self._size and self._unfinished_bytes > _LOOKAHEAD_BYTES

    def _add(self, shard: Shard) -> None:
        self._unfinished += 1
        self._unfinished_bytes += len(shard.code)
        cost = sum(unit.cost for unit in shard.units)
        self._waiting.put((-cost, next(self._arrivals), shard))
        self._threads.submit(self._run_costliest).add_done_callback(self._done.put)

    def _take(self) -> tuple[Shard, ShardResult]:
        shard, result = self._done.get().result()
        self._unfinished -= 1
        self._unfinished_bytes -= len(shard.code)
        return shard, result

    def _run_costliest(self) -> tuple[Shard, ShardResult]:
        *_, shard = self._waiting.get()
        runner = self._idle.get()
        try:
            return shard, run_isolating(runner, shard, self._job, self._closing.is_set)
        finally:
            self._idle.put(runner)
