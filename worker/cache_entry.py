"""Keys and entries of the result cache, the same on disk and in Redis.

An entry holds the rows and schedules of one unit. It carries a checksum over its key and content,
so a damaged or misplaced entry reads as a miss.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Final, Protocol

import msgspec
from msgspec.structs import replace

from scheduler_core.results import Route, Row
from scheduler_core.target.module_target import ModuleTarget
from worker.code_identity import code_version
from worker.protocol import Job, Shard, ShardResult, Unit

FORMAT: Final = 1

_CHECKSUM_BYTES: Final = 4
_RESULT: Final = msgspec.msgpack.Decoder(ShardResult)


class Cache(Protocol):
    """Where entries are kept: on this machine's disk, or in Redis."""

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put_many(self, entries: Mapping[str, bytes]) -> None: ...


def is_cacheable(job: Job) -> bool:
    """Entries hold no files, so a run that must write some does all its work."""
    return not job.emits


class Keys:
    """The keys of one module's units in one run."""

    def __init__(self, job: Job, llvm_build: str, target: ModuleTarget, route: Route) -> None:
        # The limits decide only whether there is a result, never which.
        choices = replace(job, time_limit_seconds=0.0, memory_limit_mib=0)
        context = (FORMAT, code_version(), llvm_build, choices, target, route)
        self._context = msgspec.msgpack.encode(context)

    def of(self, unit: Unit) -> str:
        content = msgspec.msgpack.encode(replace(unit, cost=0))
        return hashlib.sha256(self._context + content).hexdigest()[:40]


def entries_of(shard: Shard, result: ShardResult, job: Job, llvm_build: str) -> dict[str, bytes]:
    """What to store of a result. A unit with a failed row is left out, to be tried again."""
    if result.is_provisional or not is_cacheable(job):
        return {}
    rows_of: dict[str, list[Row]] = defaultdict(list)
    for row in result.rows:
        rows_of[row.name].append(row)
    keys = Keys(job, llvm_build, shard.target, shard.route)
    entries = {}
    for unit in shard.units:
        rows = [row for name in unit.functions for row in rows_of[name]]
        complete = all(rows_of[name] for name in unit.functions)
        if unit.digest and complete and all(row.status == "ok" for row in rows):
            key = keys.of(unit)
            entries[key] = seal(key, msgspec.msgpack.encode(result.with_only(rows)))
    return entries


def result_in(key: str, entry: bytes | None, module: str) -> ShardResult | None:
    """The entry's result as this module's, or None if it is missing or damaged."""
    content = unseal(key, entry)
    if content is None:
        return None
    try:
        result = _RESULT.decode(content)
    except msgspec.DecodeError:
        return None
    for row in result.rows:
        row.module = module
        row.timing = replace(row.timing, cached=True)
    return result


def seal(key: str, content: bytes) -> bytes:
    return _checksum(key, content) + content


def unseal(key: str, entry: bytes | None) -> bytes | None:
    if entry is None:
        return None
    content = entry[_CHECKSUM_BYTES:]
    return content if entry[:_CHECKSUM_BYTES] == _checksum(key, content) else None


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)
