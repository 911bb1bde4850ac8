"""One fault at a time, struck while a worker holds a shard. No row may change."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from tests.service.rig import FUNCTIONS, ONE_SHARD, SMALLEST_SHARDS, finish, llc_wrapper, rows_of
from tests.support.cli import stable_rows
from tests.support.redis import wait_for
from tests.support.service import children, command_line, send, wait_until_gone

RESTART_SECONDS = 15


@pytest.fixture
def worker(rig):
    worker = rig.worker()
    worker.hold()
    return worker


@pytest.fixture
def client(rig, worker, module):
    """An attached run, whose first shard the worker holds."""
    client = rig.start_client("submit", module, *SMALLEST_SHARDS)
    rig.wait_for_claim()
    return client


@pytest.fixture
def ends_well(rig, undisturbed):
    def check(client):
        done = finish(client)
        assert rows_of(done) == undisturbed
        assert rig.counter("functions:ok") == FUNCTIONS
        return done

    return check


def test_a_killed_runner(worker, client, ends_well):
    send(worker.runners(), signal.SIGKILL)
    ends_well(client)


def test_a_killed_worker_orphans_no_llc_and_its_work_restarts(rig, module, tmp_path):
    trap = tmp_path / "trap"
    llc = llc_wrapper(tmp_path, f'case "$*" in *stop-before*) rm {trap} 2>&- && sleep 600; esac')
    run = ("submit", module, "--llc", llc, "--no-cache", *ONE_SHARD)
    victim = rig.worker("--llc", llc)
    undisturbed = stable_rows(rig.report(*run))
    trap.touch()
    client = rig.start_client(*run)
    wait_for(lambda: any(command_line(pid).startswith("sleep") for pid in victim.family()))
    rig.worker("--llc", llc)

    family = victim.family()
    victim.process.kill()
    wait_for(lambda: rig.counter("retries"), RESTART_SECONDS, "the lease to expire")
    wait_until_gone(family)
    assert rows_of(finish(client)) == undisturbed


def test_a_frozen_worker_that_wakes_late(rig, worker, client, ends_well):
    family = worker.family()
    send(family, signal.SIGSTOP)
    frozen = time.monotonic()
    other = rig.worker()
    rig.wait_for_run(lambda run: run.state == "done")
    assert time.monotonic() - frozen < RESTART_SECONDS + 5  # the other's start, and the work
    send(family, signal.SIGCONT)
    other.process.terminate()
    other.process.wait()
    wait_for(lambda: rig.snapshot().workers, what="the sleeper to register again")
    ends_well(client)
    assert rig.counter("retries") == 1


def test_a_killed_client(rig, worker, client, ends_well):
    client.kill()
    worker.release()
    ends_well(rig.start_client("results", rig.runs()[0].id))


def test_a_killed_redis(rig, worker, client, ends_well):
    rig.server.kill()
    worker.release()
    time.sleep(1)  # so that the commit finds no Redis
    rig.server.start()
    ends_well(client)


def test_a_redis_that_lost_its_last_writes(rig, worker, client, ends_well):
    rig.server.kill()
    [log] = (rig.server.folder / "appendonlydir").glob("*.incr.aof")
    writes = log.read_bytes()
    shards_stored = writes.split(b"pending_bytes")
    log.write_bytes(b"pending_bytes".join(shards_stored[: FUNCTIONS // 2]))
    client.send_signal(signal.SIGSTOP)
    rig.server.start()
    assert 0 < rig.runs()[0].rows_total < FUNCTIONS
    client.send_signal(signal.SIGCONT)
    worker.release()
    ends_well(client)


def test_a_redis_restarted_empty(rig, worker, client, ends_well, module, tmp_path):
    """An attached client submits again. One that only collects has nothing to submit."""
    collector = rig.start_client("results", rig.detach(module, "--llc", llc_wrapper(tmp_path)))
    assert "no live worker can serve" in collector.stderr.readline()
    rig.server.restart(empty=True)
    worker.release()
    assert "submitting it again" in ends_well(client).stderr
    assert "Redis has lost" in finish(collector, status=3).stderr


def test_redis_at_maxmemory(rig, worker, module, ends_well, tmp_path):
    """First for the submission, then for a commit: with its files a result outgrows its shard."""
    with rig.full():
        client = rig.start_client("submit", module, "--emit-mir", tmp_path)
        assert "is full" in client.stderr.readline()
    rig.wait_for_claim()
    with rig.full():
        rig.server.client.config_resetstat()
        worker.release()
        wait_for(lambda: "errorstat_OOM" in rig.server.client.info("errorstats"))
        assert rig.runs()[0].rows_done == 0
    ends_well(client)


def test_every_message_delivered_twice(rig, module, ends_well):
    rig.worker(jobs=2)
    with rig.doubling_messages() as copies:
        ends_well(rig.start_client("submit", module, *SMALLEST_SHARDS))
    assert copies


def test_lost_messages_are_sent_again(rig, module, ends_well):
    run = rig.detach(module)
    assert rig.server.client.delete(*rig.server.client.keys("gcnsched:" + 16 * "[0-9a-f]")) == 1
    rig.worker()
    ends_well(rig.start_client("results", run))


def test_a_deaf_celery_is_replaced(rig, module, ends_well):
    worker = rig.worker()
    send([worker.celery()], signal.SIGSTOP)
    ends_well(rig.start_client("submit", module, *SMALLEST_SHARDS))
    assert "starting it again" in worker.log()


def test_a_function_that_takes_its_slot_down_is_split_off(rig, module, undisturbed):
    """Such as one that draws the kernel's OOM killer onto the slot. Leases are cut short here."""
    worker = rig.worker(faults="hang=k1")
    client = rig.start_client("submit", module, "--function", "^k[012]$", *ONE_SHARD)
    redis = rig.server.client

    def holds_the_culprit():
        holds = redis.hgetall("gcnsched:holds")
        return [token for token, hold in holds.items() if hold.endswith((b" 0", b" 0.1"))]

    def kill_slot_once_it_works():
        [token] = wait_for(holds_the_culprit)
        renewed = redis.zscore("gcnsched:leases", token)
        wait_for(lambda: renewed is None or redis.zscore("gcnsched:leases", token) != renewed)
        if not redis.hexists("gcnsched:holds", token):  # it was only splitting the shard
            return kill_slot_once_it_works()
        slots = children(worker.celery())
        send(slots, signal.SIGKILL)
        wait_until_gone(slots)
        redis.zadd("gcnsched:leases", {token: 0})
        wait_for(lambda: not redis.hexists("gcnsched:holds", token))

    for _ in range(2 + 3):  # until the shard is split, and then until the function fails
        kill_slot_once_it_works()
    first, culprit, last = rows_of(finish(client, status=1))
    assert [first, last] == [row for row in undisturbed if row["name"] in ("k0", "k2")]
    assert (culprit["name"], culprit["failure"]) == ("k1", "crash")
    assert rig.counter("splits") == 1


def test_a_client_killed_while_submitting_is_resumed_by_results(rig, tmp_path, ends_well, module):
    """A small Redis and a held worker keep the client from ever reaching its last shard."""
    worker = rig.worker()
    worker.hold()
    padded = tmp_path / module.name
    noise = random.Random(0).randbytes(100_000).hex()
    padded.write_text(module.read_text().replace("#0 = {", f'#0 = {{ "padding"="{noise}"'))
    rig.server.client.config_set("maxmemory", "4mb")
    client = rig.start_client("submit", padded.name, *SMALLEST_SHARDS, cwd=tmp_path)
    run = rig.wait_for_run(lambda run: run.shards_pending > 2)
    client.kill()
    client.wait()
    assert not rig.runs()[0].sealed

    # It had planned further than it had sent. Forget that, from the middle of an item on.
    [journal] = Path(os.environ["XDG_CACHE_HOME"]).glob("gcnsched/submissions/*")
    os.truncate(journal, min(journal.stat().st_size, 800_000))
    rig.server.client.hset(f"gcnsched:run:{run.id}", "client_seen", 0)
    elsewhere = {"XDG_CACHE_HOME": str(tmp_path), "GCNSCHED_PATIENCE": "0.1"}
    assert "is incomplete" in rig.command("results", run.id, env=elsewhere, status=3).stderr

    worker.release()
    assert "submitting the rest" in ends_well(rig.start_client("results", run.id)).stderr
    assert not journal.exists()
