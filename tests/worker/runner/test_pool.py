import threading
from concurrent.futures import as_completed
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from submit.report import RunInfo
from submit.request import Request
from submit.run import executor
from submit.support.console import no_progress
from tests.support.sharding import source
from tests.support.tiny import one_shard, tiny_module
from worker.llvm.discovery import find_toolchain
from worker.protocol import Job
from worker.runner.pool import Pool


@pytest.fixture(scope="module")
def shard_costing():
    shard = one_shard(find_toolchain(None, verify=True), tiny_module("k"))
    return lambda cost: replace(shard, units=(replace(shard.units[0], cost=cost),))


def test_tasks_run_costliest_first_and_before_the_commands_of_a_build(shard_costing):
    is_busy, everything_waits = threading.Event(), threading.Event()
    with Pool(1, find_toolchain(None, verify=False)) as pool:
        first = pool.call(lambda: is_busy.set() or everything_waits.wait())
        is_busy.wait()
        waiting = {pool.call(list): "command"}
        waiting |= {pool.submit(shard_costing(cost), Job()): cost for cost in (1, 3, 2)}
        order = []
        for future in waiting:
            future.add_done_callback(lambda done: order.append(waiting[done]))
        everything_waits.set()
        list(as_completed([first, *waiting]))
        pool.call(list).result()  # Each callback has run by then.
    assert order == [3, 2, 1, "command"]


def test_shards_are_cut_only_a_little_ahead_of_the_runners(shard_costing, monkeypatch):
    monkeypatch.setattr(executor, "_LOOKAHEAD_BYTES", 1)
    with ExitStack() as resources:
        request = Request(inputs=(), jobs=1, use_cache=False)
        local = executor.Executor(request, resources, no_progress, print)
        build = local.place(source(tiny_module("k"))).llvm_build
        work = (replace(shard_costing(cost), llvm_build=build) for cost in range(10))
        assert next(local.results(work, RunInfo(id=""), is_resumable=False)).rows[0].status == "ok"
    assert len(list(work)) >= 8
