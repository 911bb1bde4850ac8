"""A Celery worker and its slots, as a child that the supervisor can watch and replace."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Mapping
from typing import Final

from billiard.process import current_process
from celery import platforms, signals

from worker.llvm.toolchain import Toolchain
from worker.service.broker import TASK, make_app
from worker.service.daemon.slot import BEAT_SECONDS, Slot
from worker.service.store.address import Address
from worker.service.store.connection import Connection
from worker.service.store.records import WorkerInfo

_BOOT_SECONDS: Final = 60.0
_FORK: Final = multiprocessing.get_context("fork")  # keeps the password off any command line


class Consumer:
    def __init__(
        self,
        address: Address,
        worker: WorkerInfo,
        toolchains: Mapping[str, Toolchain],
        cache_bytes: int,
    ) -> None:
        self._address = address
        self._worker = worker
        self._toolchains = toolchains
        self._cache_bytes = cache_bytes
        # When each slot last worked. One that is still booting must not look stalled.
        self._pulses = _FORK.RawArray("d", [time.monotonic() + _BOOT_SECONDS] * worker.slots)
        self._process = _FORK.Process(target=self._serve, args=(os.getpid(),))
        self._process.start()

    @property
    def exit_status(self) -> int | None:
        return self._process.exitcode

    def has_idle_slot(self) -> bool:
        return bool(time.monotonic() - min(self._pulses) > 2 * BEAT_SECONDS)

    def kill(self) -> None:
        """Ends the consumer and its slots at once.

        No gentler end is needed: runners die with their slots, and Redis has the rest.
        """
        assert self._process.pid is not None
        self._process.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.join()

    def _serve(self, supervisor: int) -> None:
        os.setsid()
        platforms.set_pdeathsig("SIGKILL")
        if os.getppid() != supervisor:
            return
        app = make_app(self._address)
        app.task(name=TASK)(self._on_wakeup)
        signals.worker_process_init.connect(self._open_slot, weak=False)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # keep the supervisor's
        warnings.simplefilter("ignore", platforms.SecurityWarning)  # of pickle as root
        worker = app.Worker(
            hostname=self._worker.name,
            pool_cls="prefork",
            concurrency=self._worker.slots,
            queues=list(self._toolchains),
            quiet=True,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        worker.start()
        sys.exit(worker.exitcode)

    def _open_slot(self, **_: object) -> None:
        index = current_process().index

        def pulse() -> None:
            self._pulses[index] = time.monotonic()

        connection = Connection(self._address)
        self._slot = Slot(connection, self._worker, self._toolchains, self._cache_bytes, pulse)
        self._slot.warm_up()

    def _on_wakeup(self) -> None:
        self._slot.drain()
