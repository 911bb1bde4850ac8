"""Getting a run into Redis, no faster than workers take it out.

Every item is kept on the client's disk, and Redis says which it lacks. So one loop deals with
back-pressure, with a Redis that lost its last writes, and with one that lost everything.
"""

from collections.abc import Callable, Iterator
from typing import Final

import msgspec

from submit.cluster.spool import Spool
from worker.errors import ServiceError
from worker.service.broker import WakeupPublisher
from worker.service.store.connection import Connection
from worker.service.store.records import RunStatus
from worker.service.store.runs import Item, Opening, Runs

_MOST_RESUBMISSIONS: Final = 3


class Submitter:
    def __init__(
        self, connection: Connection, opening: Opening, items: Spool, warn: Callable[[str], None]
    ) -> None:
        """`items` is empty, or holds those of an earlier client of this run."""
        self.run = opening.run
        self._opening = opening
        self._runs = Runs(connection)
        self._wakeups = WakeupPublisher(connection.address)
        self._warn = warn
        self._items = items
        self._window = 0
        self._openings = 0
        self.rows = sum(item.rows for item in self.items())

    def items(self) -> Iterator[Item]:
        return (msgspec.msgpack.decode(packed, type=Item) for packed in self._items)

    def add(self, item: Item) -> None:
        self._items.append(msgspec.msgpack.encode(item))
        self.rows += item.rows

    def send(self, status: RunStatus | None) -> None:
        """Send what Redis lacks and has room for."""
        if status is None or not self._openings:
            self._open()
        first, pending_bytes = (status.items, status.pending_bytes) if status else (0, 0)
        for index in range(first, len(self._items)):
            size = self._items.size_of(index)
            if pending_bytes and pending_bytes + size > self._window:
                break
            item = msgspec.msgpack.decode(self._items[index], type=Item)
            wakeups = self._runs.append(self.run, index, item)
            if wakeups is None:
                break
            self._wakeups.wake(item.pool or self._opening.pool, wakeups)
            pending_bytes += size if item.kind == "shard" else 0

    def close(self) -> None:
        self._wakeups.close()
        self._items.close()

    def _open(self) -> None:
        if self._openings > _MOST_RESUBMISSIONS:
            raise ServiceError(f"Redis keeps losing run {self.run}; give it `appendonly yes`")
        self._window = self._runs.create(self._opening)
        if self._openings:
            self._warn(f"Redis has lost run {self.run}; submitting it again")
        self._openings += 1
