import pytest
from msgspec.structs import replace

from tests.support.tiny import one_shard, tiny_module
from worker.llvm.discovery import find_toolchain
from worker.protocol import Job, ShardResult
from worker.runner import pool


@pytest.fixture(scope="module")
def shard_costing():
    shard = one_shard(find_toolchain(None, verify=True), tiny_module("k"))
    return lambda cost: replace(shard, units=(replace(shard.units[0], cost=cost),))


def test_waiting_shards_run_costliest_first_and_cached_results_pass_through(shard_costing):
    cached = ShardResult(rows=[])
    # The first keeps the only runner busy booting while the others queue up.
    work = [cached, *map(shard_costing, (99, 1, 3, 2))]
    with pool.Pool(find_toolchain(None, verify=False), Job(), 1) as runners:
        passed, *finished = runners.results(work)
    assert passed == (None, cached)
    assert [shard.units[0].cost for shard, _ in finished] == [99, 3, 2, 1]
    assert all(result.rows[0].status == "ok" for _, result in finished)


def test_shards_are_cut_only_a_little_ahead_of_the_runners(shard_costing, monkeypatch):
    monkeypatch.setattr(pool, "_LOOKAHEAD_BYTES", 1)
    work = map(shard_costing, range(10))
    with pool.Pool(find_toolchain(None, verify=False), Job(), 1) as runners:
        next(runners.results(work))
    assert len(list(work)) >= 8
