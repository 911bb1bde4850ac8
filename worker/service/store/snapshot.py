"""The state of the whole service at one instant."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from worker.service.store.connection import Connection
from worker.service.store.records import RunStatus, WorkerInfo, pool_name, with_route


class ServiceSnapshot(NamedTuple):
    shards_waiting: int
    shards_running: int
    workers: list[WorkerInfo]
    counters: dict[str, float]

    def workers_for(self, run: RunStatus) -> list[WorkerInfo]:
        return [worker for worker in self.workers if run.pool in worker.pools()]

    def why_unserved(self, run: RunStatus) -> str | None:
        """One line, if no live worker can take the run's shards."""
        if self.workers_for(run):
            return None
        if not self.workers:
            return "no worker is alive; start one with `gcnsched worker`"
        offers = sorted({_describe(w.version, w.format, w.builds()) for w in self.workers})
        is_plain = run.pool == pool_name(run.version, run.llvm_build, run.format)
        build = with_route(run.llvm_build, "mir" if is_plain else "plugin")
        return (
            "no live worker can serve this run: it needs "
            f"{_describe(run.version, run.format, [build])}, "
            f"and the workers have {'; '.join(offers)}"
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


def _describe(version: str, format: int, builds: list[str]) -> str:
    return f"gcnsched {version} (format {format}) with LLVM {' or '.join(builds)}"
