"""The Lua scripts on a real Redis, with the test in the part of client and workers."""

import os
import random
import time

import pytest

from scheduler_core.options import Options
from scheduler_core.results import Row
from submit.cluster.spool import Spool
from submit.cluster.submitter import Submitter
from worker.errors import ServiceError
from worker.protocol import FORMAT, Job, Shard, ShardResult, Unit
from worker.service.store.cache import RedisCache
from worker.service.store.connection import RedisFull
from worker.service.store.leases import Leases
from worker.service.store.records import MIB, Damaged, Llvm, Offer, Spec, WorkerInfo, pack, unpack
from worker.service.store.runs import RUN_LIFETIME_SECONDS, Item, Opening, Runs, task_item

LLVM = Llvm(version="22.1.0", build="build-a", is_llc=False)
WORKER = WorkerInfo(name="w", format=FORMAT, version="1", slots=1, llvms=(LLVM,))
POOLS = WORKER.pools()
SEAL = Item("seal", b"info")


def opening(run, build=LLVM.build):
    return Opening(run, "1", LLVM.version, build, "", Spec(job=Job(), use_cache=False))


def shard_of(names, noise=0, cost=0):
    units = tuple(Unit(functions=(name,), cost=cost) for name in names)
    text = os.urandom(noise)
    return Shard(module="m", mcpu="gfx90a", kind="ir", code=text, units=units, label="m/0")


def names_in(claim):
    return [unit.functions[0] for unit in unpack(claim.packed_shard, Shard).units]


def result_for(claim, noise=0):
    rows = [Row(module="m", name=n, mcpu="gfx90a", strategy="none") for n in names_in(claim)]
    return ShardResult(rows=rows, files={"noise": os.urandom(noise)})


def fill(runs, run, shards, build=LLVM.build):
    runs.create(opening(run, build))
    for index, item in enumerate([*(task_item(shard, Job()) for shard in shards), SEAL]):
        assert runs.append(run, index, item) is not None


def expire(rig, leases, *claims):
    leases.tick(WORKER)  # or the pause since the last would count as an outage
    for claim in claims:
        rig.server.client.zadd("gcnsched:leases", {claim.token: 0}, xx=True)
    leases.tick(WORKER)


@pytest.fixture
def runs(rig):
    return Runs(rig.connection)


@pytest.fixture
def leases(rig):
    return Leases(rig.connection, seconds=600)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_events_counts_each_function_once(rig, runs, leases, seed):
    chance = random.Random(seed)
    names = [f"f{n}" for n in range(60)]
    fill(runs, "r", [shard_of(names[start : start + 4]) for start in range(0, 60, 4)])
    claims = []  # never forgotten: any of them may come back late, or twice
    for step in range(5000):
        if claim := leases.claim(f"w/{step}", POOLS):
            claims.append(claim)
        claim, event = chance.choice(claims), chance.randrange(5)
        if event == 0:
            leases.commit(claim, result_for(claim))
        elif event == 1 and len(names_in(claim)) > 1:
            leases.split(claim, [shard_of([name]) for name in names_in(claim)])
        elif event == 2:
            expire(rig, leases, claim)
        elif event == 3:
            leases.renew(claim)
        elif step % 7 == 0:
            leases.leave(WORKER)
        if runs.status("r").state == "done":
            break
    stored = rig.server.client.lrange("gcnsched:run:r:results", 0, -1)
    rows = [row.name for packed in stored for row in unpack(packed, ShardResult).rows]
    assert sorted(rows) == sorted(names)
    status = runs.status("r")
    assert (status.rows_done, status.pending_bytes, status.shards_waiting) == (60, 0, 0)
    assert rig.counter("functions:ok") == 60
    assert rig.counter("retries") > 0
    assert rig.counter("splits") > 0


def test_a_repeated_claim_gets_the_same_shard(runs, leases):
    fill(runs, "r", [shard_of("a"), shard_of("b")])
    assert leases.claim("w/1", POOLS) == leases.claim("w/1", POOLS)
    assert names_in(leases.claim("w/2", POOLS)) == ["b"]


def test_a_late_commit_counts_and_withdraws_the_second_holder(rig, runs, leases):
    fill(runs, "r", [shard_of("a")])
    frozen = leases.claim("w/1", POOLS)
    expire(rig, leases, frozen)
    second = leases.claim("w/2", POOLS)
    assert (second.attempts, leases.renew(frozen), leases.renew(second)) == (1, False, True)
    assert leases.commit(frozen, result_for(frozen))
    assert not leases.renew(second)
    assert not leases.commit(second, result_for(second))
    assert runs.status("r").rows_done == 1


def test_an_outage_costs_no_attempt(rig, runs):
    leases = Leases(rig.connection, seconds=0.2)
    fill(runs, "r", [shard_of("a")])
    leases.tick(WORKER)
    claim = leases.claim("w/1", POOLS)
    time.sleep(0.3)
    leases.tick(WORKER)
    assert leases.renew(claim)
    assert runs.status("r").retries == 0


def test_items_are_taken_once_and_in_order(runs):
    runs.create(opening("r"))
    item = task_item(shard_of("a"), Job(options=Options(strategies=("none", "best"))))
    taken = [runs.append("r", index, item) is not None for index in (1, 0, 0, 1)]
    assert taken == [False, True, False, True]
    assert runs.status("r").rows_total == 4


def test_lost_work_goes_first_and_then_the_costliest(rig, runs, leases):
    runs.create(opening("r"))
    runs.append("r", 0, task_item(shard_of("a", cost=1), Job()))
    lost = leases.claim("w/0", POOLS)
    for index, (name, cost) in enumerate([("b", 5), ("c", 900)], start=1):
        runs.append("r", index, task_item(shard_of(name, cost=cost), Job()))
    expire(rig, leases, lost)
    assert [names_in(leases.claim(f"w/{n}", POOLS)) for n in (1, 2, 3)] == [["a"], ["c"], ["b"]]


def test_a_small_run_overtakes_a_large_one(runs, leases):
    fill(runs, "a-nightly", [shard_of([f"f{n}"]) for n in range(20)])
    for n in range(5):
        leases.claim(f"w/{n}", POOLS)
    fill(runs, "b-small", [shard_of("a"), shard_of("b")])
    order = [leases.claim(f"w/next{n}", POOLS).run for n in range(3)]
    assert order == ["b-small", "b-small", "a-nightly"]


@pytest.mark.parametrize(
    "other",
    [
        pytest.param({"version": "2"}, id="version"),
        pytest.param({"format": FORMAT + 1}, id="format"),
        pytest.param({"llvms": (Llvm(version="22.1.0", build="b", is_llc=True),)}, id="llvm"),
    ],
)
def test_a_worker_that_differs_leaves_the_run_to_others(rig, runs, leases, other):
    fill(runs, "r", [shard_of("a")])
    fields = {"name": "x", "format": FORMAT, "version": "1", "slots": 1, "llvms": (LLVM,)}
    stranger = WorkerInfo(**fields | other)
    leases.tick(stranger)
    assert leases.claim("x/1", stranger.pools()) is None
    assert "no live worker can serve" in rig.snapshot().why_unserved(runs.status("r"))
    leases.tick(WORKER)
    assert rig.snapshot().why_unserved(runs.status("r")) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_task_reaches_only_its_own_pool_whatever_befalls_its_leases(rig, runs, leases, seed):
    chance = random.Random(seed)
    offers = [Offer(LLVM.build), Offer("triton-b"), Offer(LLVM.build, more_flags=("x",))]
    runs.create(opening("r"))
    pool_of = {}
    for index in range(12):
        names, offer = [f"{index}a", f"{index}b"], chance.choice(offers)
        pool_of |= dict.fromkeys(names, offer.pool("1"))
        runs.append("r", index, task_item(shard_of(names), Job(), offer.pool("1"), str(offer)))
    runs.append("r", 12, SEAL)
    leases.tick(WORKER)
    unserved = rig.snapshot().why_unserved(runs.status("r"))
    assert "triton-b" in unserved
    done = []
    for turn in range(2000):
        pool = chance.choice(offers).pool("1")
        if claim := leases.claim(f"w/{turn}", [pool]):
            names = names_in(claim)
            assert {claim.pool, *map(pool_of.get, names)} == {pool}
            fate = chance.choice(["commit", "expire", "leave", "split", "old reaper"])
            if fate == "commit":
                leases.commit(claim, result_for(claim))
                done += names
            elif fate == "expire":
                expire(rig, leases, claim)
            elif fate == "leave":
                leases.leave(WORKER)
            elif fate == "split":
                leases.split(claim, [shard_of([name]) for name in names])
            else:
                reap_as_the_last_release_did(rig, claim)
        status = runs.status("r")
        assert status.shards_waiting == status.shards_pending
        if status.state == "done":
            break
    assert sorted(done) == sorted(pool_of)


def reap_as_the_last_release_did(rig, claim):
    """It knew one pool for each run, and its workers may still be serving beside ours."""
    client = rig.server.client
    client.zrem("gcnsched:leases", claim.token)
    client.hdel("gcnsched:holds", claim.token)
    client.zadd(f"gcnsched:run:{claim.run}:todo", {claim.shard: 0})
    client.zadd(f"gcnsched:pool:{POOLS[0]}", {claim.run: 0})


def test_a_cancelled_run_leaves_no_task_in_any_pool(rig, runs):
    runs.create(opening("r"))
    runs.append("r", 0, task_item(shard_of("a"), Job(), Offer("b").pool("1"), "b"))
    runs.stop("r", "cancelled")
    assert rig.server.client.keys("gcnsched:run:r:*") == []


def test_every_key_of_a_run_expires(rig, runs, leases):
    fill(runs, "r", [shard_of("a"), shard_of("b")])
    first, second = leases.claim("w/1", POOLS), leases.claim("w/2", POOLS)
    leases.commit(first, result_for(first))
    expire(rig, leases, second)  # which makes `todo` anew
    client = rig.server.client
    lifetimes = [client.ttl(key) for key in client.keys("gcnsched:run:*")]
    assert lifetimes == [pytest.approx(RUN_LIFETIME_SECONDS, abs=300)] * 5


def test_a_full_redis_takes_only_commits_that_free_memory(rig, runs, leases):
    fill(runs, "r", [shard_of("a", noise=1000)])
    with rig.full():
        claim = leases.claim("w/1", POOLS)
        assert leases.renew(claim)
        with pytest.raises(RedisFull):
            leases.commit(claim, result_for(claim, noise=2000))
        assert runs.status("r").shards_pending == 1
        assert leases.commit(claim, result_for(claim))


def test_shards_are_fed_no_faster_than_they_finish(rig, runs, leases):
    rig.server.client.config_set("maxmemory", 8 * MIB)
    submitter = Submitter(rig.connection, opening("r"), Spool(), warn=pytest.fail)
    for n in range(100):  # more than Redis can hold
        submitter.add(task_item(shard_of([f"f{n}"], noise=100_000), Job()))
    submitter.add(SEAL)
    for n in range(100):
        submitter.send(runs.status("r"))
        assert 0 < runs.status("r").pending_bytes <= MIB
        claim = leases.claim(f"w/{n}", POOLS)
        leases.commit(claim, result_for(claim))
    submitter.close()
    assert (runs.status("r").state, runs.status("r").rows_done) == ("done", 100)


def test_results_beyond_half_of_redis_fail_the_run(rig, runs, leases):
    rig.server.client.config_set("maxmemory", 8 * MIB)
    fill(runs, "r", [shard_of([f"f{n}"]) for n in range(50)])
    while claim := leases.claim(f"w/{os.urandom(8).hex()}", POOLS):
        leases.commit(claim, result_for(claim, noise=100_000))
    status = runs.status("r")
    assert (status.state, status.result_bytes) == ("failed", 0)
    assert "limit of 4.0 MiB" in status.cause


def test_only_collected_runs_make_room(rig, runs, leases):
    for run in ("collected", "uncollected"):
        fill(runs, run, [shard_of("a")])
        claim = leases.claim("w/1", POOLS)
        leases.commit(claim, result_for(claim, noise=2 * MIB))
    runs.stamp("collected", "collected")
    rig.server.client.config_set("maxmemory", rig.connection.memory().used * 9 // 8)
    runs.create(opening("new"))
    assert [run.id for run in runs.all()] == ["uncollected", "new"]


def test_a_redis_that_evicts_is_refused(rig, runs):
    rig.server.client.config_set("maxmemory", "100mb", "maxmemory-policy", "volatile-lru")
    with pytest.raises(ServiceError, match="must be noeviction"):
        runs.create(opening("r"))


def test_damage_is_noticed():
    packed = bytearray(pack(shard_of("a", noise=100)))
    packed[len(packed) // 2] ^= 1
    for bad in (bytes(packed), b"", pack(WORKER)):
        with pytest.raises(Damaged):
            unpack(bad, Shard)


def test_the_cache_keeps_to_its_cap_and_drops_the_least_used(rig):
    cap = 100_000
    cache = RedisCache(rig.connection, cap)
    for n in range(300):
        cache.put_many({f"key{n}": bytes(1000), "rewritten": bytes(n)})
        assert cache.get_many(["key0"]) == [bytes(1000)]
    assert cache.get_many(["key1", "key299"]) == [None, bytes(1000)]
    client = rig.server.client
    used = sum(client.memory_usage(key, samples=0) for key in client.keys("gcnsched:cache*"))
    assert cap / 2 < used <= cap


def test_the_cache_takes_large_batches_and_only_misses_in_an_outage(rig):
    cache = RedisCache(rig.connection, 100 * MIB)
    entries = {f"key{n}": str(n).encode() for n in range(9000)}
    cache.put_many(entries)
    assert cache.get_many(list(entries)) == list(entries.values())
    rig.server.kill()
    cache.put_many(entries)
    assert cache.get_many(["key1", "key2"]) == [None, None]
