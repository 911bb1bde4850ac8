"""What the service stores in Redis, and the limits on its size."""

import hashlib
from typing import Any, Final, Literal, NamedTuple, Self, TypeVar, cast

import msgspec
import zstandard
from msgspec import Struct

from scheduler_core.results import Route
from worker.errors import ServiceError
from worker.llvm.toolchain import Toolchain
from worker.llvm.triton import Triton
from worker.protocol import FORMAT, Job, Task

T = TypeVar("T")
State = Literal["submitting", "abandoned", "running", "done", "cancelled", "failed"]

MIB: Final = 1 << 20
MOST_UNPACKED_BYTES: Final = 2048 * MIB  # of one shard or one result
MOST_PACKED_BYTES: Final = 256 * MIB
CLIENT_SILENCE_SECONDS: Final = 15.0  # after which a half-submitted run counts as abandoned
ABANDONED: Final = "its client went silent while submitting; `results` on that machine resumes it"


class Damaged(ServiceError):
    """Bytes from Redis that we cannot read."""


class TooLarge(Exception):
    """A shard or a result that passes the size limits."""


class Llvm(Struct, frozen=True, kw_only=True):
    version: str
    build: str
    is_llc: bool  # an llc or a clang: it can verify any module, and takes flags
    is_triton: bool = False

    @classmethod
    def of(cls, toolchain: Toolchain) -> Self:
        is_triton = isinstance(toolchain, Triton)
        return cls(
            version=toolchain.version,
            build=toolchain.build,
            is_llc=bool(toolchain.llc) and not is_triton,
            is_triton=is_triton,
        )


class Offer(NamedTuple):
    """What a task needs of a worker. The workers that make one offer are a pool."""

    build: str
    has_plugin: bool = False
    more_flags: tuple[str, ...] = ()  # the names of all that its `--allow-flag` adds

    def __str__(self) -> str:
        return "+".join([self.build, *["plugin"] * self.has_plugin, *self.more_flags])

    def pool(self, version: str, format: int = FORMAT) -> str:
        """Names all the workers that would give a task the very same rows."""
        return hashlib.sha256(f"{format} {version} {self}".encode()).hexdigest()[:16]


class WorkerInfo(Struct, frozen=True, kw_only=True):
    """What a worker announces of itself.

    Every release must be able to read every other's, so only ever add fields with defaults.
    """

    name: str
    format: int
    version: str
    slots: int
    llvms: tuple[Llvm, ...]
    plugin_builds: tuple[str, ...] = ()  # those of its LLVMs that it has the plug-in for
    more_flags: tuple[str, ...] = ()  # the names of the flags that it allows besides the usual

    def offers(self) -> list[Offer]:
        usual = [Offer(llvm.build) for llvm in self.llvms]
        usual += [Offer(build, has_plugin=True) for build in self.plugin_builds]
        with_flags = [each._replace(more_flags=self.more_flags) for each in usual]
        return usual + with_flags if self.more_flags else usual

    def pools(self) -> list[str]:
        return [offer.pool(self.version, self.format) for offer in self.offers()]


class Spec(Struct, frozen=True, kw_only=True):
    """What a worker must know of a run, besides the shard in hand."""

    job: Job
    use_cache: bool
    route: Route = "mir"  # for its IR


class RunStatus(Struct, kw_only=True):
    """A run's hash. Like WorkerInfo it is plain enough for any release to read."""

    id: str
    format: int
    version: str
    llvm_version: str
    llvm_build: str
    pool: str  # for its own LLVM
    other_pools: str = ""  # a word POOL=OFFER for each other pool that it has had a task for
    waiting_in: str = ""  # a word for each pool in which a task of it waits
    suite: str = ""
    now: float
    created: float
    updated: float
    expires: float
    client_seen: float
    sealed: bool = False  # every shard has been submitted
    stopped: Literal["cancelled", "failed"] | None = None
    cause: str = ""
    uncompiled: bool = False  # some worker ran the core as plain Python
    items: int = 0
    rows_total: int = 0
    rows_done: int = 0
    rows_failed: int = 0
    shards_pending: int = 0
    shards_waiting: int = 0
    pending_bytes: int = 0
    result_bytes: int = 0
    retries: int = 0

    def offers_by_pool(self) -> dict[str, str]:
        """What the run needs of workers, in words."""
        own = Offer(self.llvm_build)
        own = own._replace(has_plugin=own.pool(self.version, self.format) != self.pool)
        others = (word.partition("=") for word in self.other_pools.split())
        return {self.pool: str(own)} | {pool: offer for pool, _, offer in others}

    @property
    def state(self) -> State:
        if self.stopped:
            return self.stopped
        if self.sealed:
            return "running" if self.shards_pending else "done"
        silent = self.now - self.client_seen > CLIENT_SILENCE_SECONDS
        return "abandoned" if silent else "submitting"


def pack(value: Struct) -> bytes:
    """Encodes a value as msgpack inside zstd, with a checksum."""
    plain = msgspec.msgpack.encode(value)
    if len(plain) > MOST_UNPACKED_BYTES:
        raise TooLarge(f"{len(plain) // MIB} MiB, and the limit is {MOST_UNPACKED_BYTES // MIB}")
    packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(plain)
    if len(packed) > MOST_PACKED_BYTES:
        raise TooLarge(
            f"{len(packed) // MIB} MiB compressed, and the limit is {MOST_PACKED_BYTES // MIB}"
        )
    return packed


def unpack(packed: bytes, kind: type[T]) -> T:
    """The value that `pack` was given. Raises Damaged."""
    return cast(T, _unpack(packed, kind, kind.__name__))


def unpack_task(packed: bytes) -> Task:
    return cast(Task, _unpack(packed, Task, "task"))


def _unpack(packed: bytes, kind: Any, title: str) -> object:
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MOST_UNPACKED_BYTES:
            raise Damaged(f"a stored {title} passes the size limit")
        return msgspec.msgpack.decode(zstandard.decompress(packed), type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise Damaged(f"a stored {title} is damaged: {error}") from None
