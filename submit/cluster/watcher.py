"""Watching one run until it can be collected, and saying why when it never will be."""

import time
from collections.abc import Callable
from typing import Final, NamedTuple

from submit.cluster.outage_deadline import OutageDeadline
from submit.cluster.spool import Spool
from submit.cluster.submitter import Submitter
from worker.errors import Outage, ServiceError
from worker.service.store.connection import Connection, RedisFull
from worker.service.store.records import ABANDONED, RunStatus
from worker.service.store.retry import poll_until
from worker.service.store.runs import Runs
from worker.service.store.snapshot import take_snapshot

Progress = Callable[[int, int], None]  # rows done, rows in all

_INQUIRY_SECONDS: Final = 0.5  # between searches for the reason why a run stands still
# Workers that were serving the run are likely to be back, as after an upgrade of their hosts.
_PATIENCE_FOR_LOST_WORKERS: Final = 20


class _Trouble(NamedTuple):
    reason: str
    deadline: int = 1  # as a multiple of the usual


class RunWatcher:
    """Follows a run on the cluster, and collects its results.

    With a `Submitter`, it also sends the rest of the shards as workers make room.
    """

    def __init__(
        self,
        connection: Connection,
        run: str,
        deadline: OutageDeadline,
        on_progress: Progress,
        submitter: Submitter | None = None,
    ) -> None:
        self._connection = connection
        self._runs = Runs(connection)
        self._run = run
        self._deadline = deadline
        self._on_progress = on_progress
        self._submitter = submitter
        self._rows_done: int | None = None
        self._next_inquiry = 0.0
        self._trouble: _Trouble | None = None
        self._was_served = False

    def poll(self) -> RunStatus | None:
        """One look at the run; None during an outage. Raises ServiceError if it is hopeless."""
        try:
            status = self._runs.status(self._run)
            if status:
                self._notice(status)
            elif self._submitter is None:
                raise ServiceError(f"Redis has lost run {self._run}; submit it again")
            if self._submitter:
                self._submitter.send(status)
            if status and time.monotonic() >= self._next_inquiry:
                self._trouble = self._inquire(status)
                self._next_inquiry = time.monotonic() + _INQUIRY_SECONDS
        except Outage as outage:
            self._deadline.note_trouble(str(outage))
            return None
        if self._trouble:
            self._deadline.note_trouble(*self._trouble)
        else:
            self._deadline.clear()
        return status

    def wait(self, reached: Callable[[RunStatus], bool]) -> RunStatus:
        return poll_until(self.poll, reached)

    def collect(self) -> tuple[RunStatus, bytes, Spool]:
        """The finished run, the payload of its seal, and its packed results."""
        while True:
            status = self.wait(lambda status: status.state == "done")
            results = Spool()
            try:
                while page := self._runs.results(self._run, len(results)):
                    for packed in page:
                        results.append(packed)
                info = self._runs.field(self._run, "info")
                # A Redis that restarted meanwhile may have given us parts of two histories.
                after = self._runs.status(self._run)
                if info and after and after.updated == status.updated:
                    self._runs.stamp(self._run, "collected")
                    self._on_progress(status.rows_done, status.rows_total)
                    return status, info, results
            except Outage:
                pass  # the wait will bear with it, or give up
            results.close()

    def _notice(self, status: RunStatus) -> None:
        self._refuse_if_hopeless(status)
        if status.rows_done != self._rows_done:
            self._rows_done = status.rows_done
            self._trouble, self._next_inquiry = None, time.monotonic() + _INQUIRY_SECONDS
            self._deadline.clear()
        self._was_served |= status.shards_pending > status.shards_waiting
        self._on_progress(
            status.rows_done, self._submitter.rows if self._submitter else status.rows_total
        )

    def _refuse_if_hopeless(self, status: RunStatus) -> None:
        if status.state == "cancelled":
            raise ServiceError(f"run {self._run} was cancelled")
        if status.state == "failed":
            raise ServiceError(f"run {self._run} failed: {status.cause}")

    def _inquire(self, status: RunStatus) -> _Trouble | None:
        if status.state == "abandoned" and self._submitter is None:
            return _Trouble(f"run {self._run} is incomplete: {ABANDONED}")
        if not status.shards_pending:
            return None
        memory = self._connection.memory()
        if memory.limit and memory.used > memory.limit:
            return _Trouble(str(RedisFull(self._connection.address)))
        if reason := take_snapshot(self._connection).why_unserved(status):
            return _Trouble(reason, _PATIENCE_FOR_LOST_WORKERS if self._was_served else 1)
        return None
