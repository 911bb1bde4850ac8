"""Runs in Redis, as their clients see them. lua/layout.lua lists the keys."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Final, Literal, NamedTuple

import msgspec

from scheduler_core.errors import InputError
from worker.errors import ServiceError
from worker.protocol import FORMAT, Job, ShardResult, Task
from worker.service.store.connection import Connection, Memory, RedisFull
from worker.service.store.records import MIB, Damaged, Offer, RunStatus, Spec, pack
from worker.service.store.tally import result_arguments

RUN_ID: Final = re.compile(r"[\w-]+", re.ASCII)
RUN_LIFETIME_SECONDS: Final = 7 * 24 * 3600
_DEFAULT_CAPACITY: Final = 4096 * MIB  # stands in for maxmemory where Redis has none
_LARGEST_WINDOW: Final = 128 * MIB
_RESULTS_PER_READ: Final = 16


class Opening(NamedTuple):
    """What is fixed of a run before its first shard."""

    run: str
    version: str
    llvm_version: str
    llvm_build: str
    suite: str
    spec: Spec

    @property
    def pool(self) -> str:
        return Offer(self.llvm_build, self.spec.route == "plugin").pool(self.version)


class Item(NamedTuple):
    """One step of a submission, as lua/append.lua takes it."""

    kind: Literal["shard", "result", "seal"]
    payload: bytes
    counts: Sequence[str | int | float] = ()  # its rows first
    pool: str = ""  # of a task; by default the run's own
    offer: str = ""  # what the workers of that pool have

    @property
    def rows(self) -> int:
        return int(self.counts[0]) if self.counts else 0


def task_item(task: Task, job: Job, pool: str = "", offer: str = "") -> Item:
    return Item("shard", pack(task), [task.row_count(job), task.cost], pool, offer)


def result_item(result: ShardResult) -> Item:
    return Item("result", *result_arguments(result))


class Runs:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, opening: Opening) -> int:
        """Open a run. Gives its window: how many bytes of its shards Redis may hold at once."""
        capacity = self._admit()
        fields: dict[str, bytes | str | int] = {
            "format": FORMAT,
            "version": opening.version,
            "llvm_version": opening.llvm_version,
            "llvm_build": opening.llvm_build,
            "pool": opening.pool,
            "suite": opening.suite,
            "spec": pack(opening.spec),
            "result_limit": capacity // 2,
        }
        flat = [part for field in fields.items() for part in field]
        self._connection.script("create", opening.run, RUN_LIFETIME_SECONDS, *flat, when_full=False)
        return min(_LARGEST_WINDOW, capacity // 8)

    def append(self, run: str, index: int, item: Item) -> int | None:
        """Gives how many messages to send, or None unless this is the item that the run lacks."""
        arguments = (run, index, item.kind, item.pool, item.offer, item.payload, *item.counts)
        wakeups: int | None = self._connection.script("append", *arguments, when_full=False)
        return wakeups

    def stamp(self, run: str, event: Literal["alive", "collected"]) -> None:
        self._connection.script("stamp", run, event)

    def stop(self, run: str, state: Literal["cancelled", "failed"], cause: str = "") -> None:
        self._connection.script("stop", run, state, cause)

    def status(self, run: str) -> RunStatus | None:
        flat = [part.decode(errors="replace") for part in self._connection.script("status", run)]
        if not flat:
            return None
        try:
            fields = dict(zip(flat[::2], flat[1::2], strict=True))
            return msgspec.convert(fields, RunStatus, strict=False)
        except msgspec.ValidationError as error:
            raise Damaged(f"the record of run {run} cannot be read: {error}") from None

    def require(self, run: str) -> RunStatus:
        """The status of a run that the user named."""
        # Not quoted unless it looks like an id: it may be a misplaced URL with its password.
        if not RUN_ID.fullmatch(run):
            raise InputError("that is not a run id; `gcnsched runs` lists them")
        status = self.status(run)
        if status is None:
            raise InputError(
                f"no run {run} in Redis at {self._connection.address}: the id is wrong, "
                "the run has expired, or Redis has lost it"
            )
        return status

    def all(self) -> list[RunStatus]:
        """The runs that can be read, oldest first."""
        with self._connection.commands() as client:
            names = client.zrange("gcnsched:runs", 0, -1)
        found = []
        for name in names:
            with suppress(Damaged):
                found.append(self.status(name.decode(errors="replace")))
        return [status for status in found if status]

    def field(self, run: str, name: Literal["spec", "info"]) -> bytes | None:
        """The run's packed Spec, or the payload of its seal."""
        with self._connection.commands() as client:
            packed: bytes | None = client.hget(f"gcnsched:run:{run}", name)
        return packed

    def results(self, run: str, start: int) -> list[bytes]:
        """A few packed results from `start` on, in the order of their commits."""
        with self._connection.commands() as client:
            end = start + _RESULTS_PER_READ - 1
            return list(client.lrange(f"gcnsched:run:{run}:results", start, end))

    def make_room(self) -> Memory:
        """Forgets collected runs before their time, for as long as Redis is short of memory."""
        memory = self._connection.memory()
        while memory.used > _capacity(memory) * 3 // 4 and self._connection.script("forget"):
            memory = self._connection.memory()
        return memory

    def _admit(self) -> int:
        """Refuse a Redis that is unfit for a new run, or give its capacity."""
        memory = self.make_room()
        if memory.limit and memory.policy != "noeviction":
            raise ServiceError(
                f"Redis at {self._connection.address} would drop parts of a run: "
                f"its maxmemory-policy is {memory.policy}, and must be noeviction"
            )
        if memory.used > _capacity(memory):
            raise RedisFull(self._connection.address)
        return _capacity(memory)


def _capacity(memory: Memory) -> int:
    return memory.limit or _DEFAULT_CAPACITY
