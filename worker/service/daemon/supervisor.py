"""`gcnsched worker`: keeps Celery consuming, the worker registered, and lost shards moving."""

import logging
import secrets
import signal
import socket
import time
from contextlib import suppress
from functools import partial
from typing import Final

from scheduler_core.errors import InputError
from worker.code_identity import code_version, installed_version
from worker.errors import ServiceError
from worker.protocol import FORMAT
from worker.service.broker import WakeupPublisher
from worker.service.daemon.consumer import Consumer
from worker.service.daemon.toolchains import AvailableToolchains
from worker.service.store.connection import CONNECT_SECONDS, Connection
from worker.service.store.leases import Leases
from worker.service.store.records import Llvm, WorkerInfo
from worker.service.store.runs import Runs

_TICK_SECONDS: Final = 1.0
# Celery can be alive and deaf after a reconnect, so progress is what counts, not the process.
_STALLED_TICKS: Final = 8

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        connection: Connection,
        available: AvailableToolchains,
        slots: int,
        cache_bytes: int,
        more_flags: tuple[str, ...],
    ) -> None:
        toolchains, with_plugin = available.toolchains, available.with_plugin()
        self._available = available
        self._address = connection.address
        self._worker = WorkerInfo(
            name=f"{socket.gethostname()}-{secrets.token_hex(4)}",
            format=FORMAT,
            version=code_version(),
            slots=slots,
            llvms=tuple(map(Llvm.of, toolchains)),
            plugin_builds=tuple(each.build for each in with_plugin),
            more_flags=more_flags,
        )
        for toolchain in toolchains:
            toolchain.close()  # or every slot would inherit its helper
        by_build = {each.build: each for each in toolchains}
        by_pool = {
            each.pool(code_version()): by_build[each.build] for each in self._worker.offers()
        }
        self._new_consumer = partial(Consumer, self._address, self._worker, by_pool, cache_bytes)
        self._leases = Leases(connection)
        self._runs = Runs(connection)
        self._wakeups = WakeupPublisher(self._address)
        self._stalled_ticks = 0
        self._cut_off = False

    def run(self) -> None:
        """Serves until a signal handler raises or the code changes.

        It leaves no process and no lease.
        """
        consumer = self._new_consumer()
        try:
            self._tick(consumer)
            worker = self._worker
            builds = " and ".join(map(str, worker.offers()))
            _log.info(
                "%s serving %s: %d slots, %s", worker.name, self._address, worker.slots, builds
            )
            while True:
                time.sleep(_TICK_SECONDS)
                self._available.check_unchanged()
                if installed_version() != worker.version:
                    raise InputError("gcnsched has changed under this worker; start it again")
                if complaint := self._complaint(consumer):
                    _log.warning("Celery %s; starting it again", complaint)
                    consumer.kill()
                    consumer = self._new_consumer()
                    self._stalled_ticks = 0
                self._tick(consumer)
        finally:
            self._leave(consumer)

    def _complaint(self, consumer: Consumer) -> str | None:
        if consumer.exit_status is not None:
            return f"ended with status {consumer.exit_status}"
        if self._stalled_ticks >= _STALLED_TICKS:
            return "leaves messages queued while a slot is idle"
        return None

    def _tick(self, consumer: Consumer) -> None:
        try:
            queues = self._leases.tick(self._worker)
            self._runs.make_room()
        except ServiceError as error:
            if not self._cut_off:
                _log.warning("still trying: %s", error)
            self._cut_off, self._stalled_ticks = True, 0
            return
        if self._cut_off:
            _log.info("Redis is back")
        self._cut_off = False
        stalled = consumer.has_idle_slot() and any(wakeups.queued for wakeups in queues.values())
        self._stalled_ticks = self._stalled_ticks + 1 if stalled else 0
        for pool, wakeups in queues.items():
            self._wakeups.wake(pool, wakeups.wanted)

    def _leave(self, consumer: Consumer) -> None:
        for impatient in (signal.SIGTERM, signal.SIGINT):
            signal.signal(impatient, signal.SIG_IGN)
        consumer.kill()
        with suppress(ServiceError):  # then its leases expire instead
            Leases(Connection(self._address, reply_seconds=CONNECT_SECONDS)).leave(self._worker)
        _log.info("%s has stopped", self._worker.name)
