"""The cluster's result cache: entries in Redis, the least recently used dropped at a size cap."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Final

from worker.errors import Outage
from worker.service.store.connection import Connection

_BATCH: Final = 500  # keeps each script short, and within what Lua can unpack


class RedisCache:
    """An outage only makes it miss: whoever runs the work finds out about Redis soon enough."""

    def __init__(self, connection: Connection, cap_bytes: int = 0) -> None:
        """Workers fill the cache. A client only reads, and needs no cap."""
        self._connection = connection
        self._cap_bytes = cap_bytes

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        entries: list[bytes | None] = []
        with suppress(Outage):
            for start in range(0, len(keys), _BATCH):
                entries += self._connection.script("cache_get", *keys[start : start + _BATCH])
        return entries + [None] * (len(keys) - len(entries))

    def put_many(self, entries: Mapping[str, bytes]) -> None:
        if not entries:
            return
        with suppress(Outage):
            maxmemory = self._connection.memory().limit
            cap = min(self._cap_bytes, maxmemory // 4) if maxmemory else self._cap_bytes
            # One entry must not push out most of the others.
            flat = [part for pair in entries.items() if len(pair[1]) <= cap // 8 for part in pair]
            for start in range(0, len(flat), 2 * _BATCH):
                batch = flat[start : start + 2 * _BATCH]
                self._connection.script("cache_put", cap, *batch, when_full=False)
