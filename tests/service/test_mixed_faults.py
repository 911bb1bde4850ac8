"""Every fault in one run. tools/scripts/soak.sh runs this on 20,000 functions."""

import os
import random
import signal
import time

from tests.service.rig import finish, rows_of
from tests.support.cli import stable_rows, submit
from tests.support.redis import wait_for
from tests.support.service import send, tiny_module, wait_until_gone
from worker.service.store.leases import LEASE_SECONDS

FUNCTIONS = int(os.environ.get("SOAK_FUNCTIONS", 200))
ROUNDS = int(os.environ.get("SOAK_ROUNDS", 1))
SEED = int(os.environ.get("SOAK_SEED", 0))
LONG = "SOAK_FUNCTIONS" in os.environ
SHARD_COST = 120 if LONG else 0


class Storm:
    """The faults, each a method. Runners are held meanwhile, so that each hits a run in flight."""

    def __init__(self, rig, module):
        self.rig = rig
        self.workers = [rig.worker(), rig.worker()]
        self.seen = set()
        self.hold()
        self.client = rig.start_client("submit", module, "--no-cache", "--shard-cost", SHARD_COST)
        self.run = rig.wait_for_run(lambda run: run.shards_pending).id

    def hold(self):
        for worker in self.workers:
            self.seen.update(worker.family())
            worker.hold()

    def release(self):
        for worker in self.workers:
            worker.release()

    def calm_until(self, rows):
        def reached():
            assert self.client.poll() is None, self.client.communicate()[1]
            return self.rig.runs()[0].rows_done >= rows

        self.release()
        wait_for(reached, 600, f"{rows} rows")
        self.hold()

    def kill_runner(self):
        send(self.workers[0].runners(), signal.SIGKILL)

    def kill_worker(self):
        self.workers.pop(0).process.kill()
        self.workers.append(self.rig.worker())

    def freeze_worker(self):
        family = self.workers[1].family()
        send(family, signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 1.5)
        send(family, signal.SIGCONT)

    def kill_client(self):
        self.client.kill()
        self.client.wait()
        self.client = self.rig.start_client("results", self.run)

    def kill_redis(self):
        self.release()
        self.rig.server.restart()

    def fill_redis(self):
        with self.rig.full():
            self.release()
            time.sleep(1)


def test_all_faults_mixed(rig, tmp_path):
    module = tmp_path / "many.ll"
    module.write_text(tiny_module(FUNCTIONS))
    undisturbed = stable_rows(submit(module, "--no-cache"))
    assert [row["status"] for row in undisturbed] == ["ok"] * FUNCTIONS

    faults = [name for name in vars(Storm) if name.startswith(("kill_", "freeze_", "fill_"))]
    faults *= ROUNDS
    random.Random(SEED).shuffle(faults)
    with rig.doubling_messages() as copies:
        started = time.monotonic()
        storm = Storm(rig, module)
        for number, fault in enumerate(faults):
            if LONG:  # spread over the run
                storm.calm_until(FUNCTIONS * number // (len(faults) + 2))
            [run] = rig.runs()
            print(f"{time.monotonic() - started:5.1f} s, {run.rows_done:5} done: {fault}")
            getattr(storm, fault)()
            storm.hold()
        storm.release()
        assert rows_of(finish(storm.client)) == undisturbed
    print(
        f"{FUNCTIONS} rows equal after {time.monotonic() - started:.0f} s, "
        f"{rig.counter('retries'):.0f} expired leases and {len(copies)} doubled messages"
    )
    assert rig.counter("functions:ok") == FUNCTIONS
    assert rig.counter("retries") > 0
    for worker in storm.workers:
        worker.process.terminate()
    wait_until_gone(storm.seen)
