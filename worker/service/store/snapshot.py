"""The state of the whole service at one instant."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from worker.service.store.connection import Connection
from worker.service.store.records import RunStatus, WorkerInfo


class ServiceSnapshot(NamedTuple):
    shards_waiting: int
    shards_running: int
    workers: list[WorkerInfo]
    counters: dict[str, float]

    def workers_for(self, run: RunStatus) -> list[WorkerInfo]:
        """Those that can take any of its tasks."""
        pools = run.offers_by_pool().keys()
        return [worker for worker in self.workers if not pools.isdisjoint(worker.pools())]

    def why_unserved(self, run: RunStatus) -> str | None:
        """One line, if some of the run's tasks wait for a worker that is not there."""
        if not self.workers:
            return "no worker is alive; start one with `gcnsched worker`"
        served = {pool for worker in self.workers for pool in worker.pools()}
        unserved = set(run.waiting_in.split()) - served
        needs = [offer for pool, offer in run.offers_by_pool().items() if pool in unserved]
        if not needs:
            return None
        offers = {
            _describe(each.version, each.format, " or ".join(map(str, each.offers())))
            for each in self.workers
        }
        return (
            "no live worker can serve this run: it needs "
            f"{_describe(run.version, run.format, ' and '.join(needs))}, "
            f"and the workers have {'; '.join(sorted(offers))}"
        )


def take_snapshot(connection: Connection) -> ServiceSnapshot:
    waiting, running, packed_workers, flat = connection.script("census")
    workers = []
    for packed in packed_workers:
        with suppress(msgspec.DecodeError):
            workers.append(msgspec.msgpack.decode(packed, type=WorkerInfo))
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return ServiceSnapshot(
        waiting, running, workers, {name.decode(): float(value) for name, value in pairs}
    )


def _describe(version: str, format: int, offers: str) -> str:
    return f"gcnsched {version} (format {format}) with LLVM {offers}"
