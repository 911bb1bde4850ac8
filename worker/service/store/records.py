"""What the service stores in Redis, and the limits on its size."""

import hashlib
from typing import Final, Literal, Self, TypeVar

import msgspec
import zstandard
from msgspec import Struct

from scheduler_core.results import Route
from worker.errors import ServiceError
from worker.llvm.toolchain import Toolchain
from worker.protocol import FORMAT, Job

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
    is_llc: bool  # not the embedded LLVM: it can verify, and takes flags

    @classmethod
    def of(cls, toolchain: Toolchain) -> Self:
        return cls(version=toolchain.version, build=toolchain.build, is_llc=bool(toolchain.llc))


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

    def builds(self) -> list[str]:
        plain = [llvm.build for llvm in self.llvms]
        return plain + [with_route(build, "plugin") for build in self.plugin_builds]

    def pools(self) -> list[str]:
        return [pool_name(self.version, build, self.format) for build in self.builds()]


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
    pool: str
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

    @property
    def state(self) -> State:
        if self.stopped:
            return self.stopped
        if self.sealed:
            return "running" if self.shards_pending else "done"
        silent = self.now - self.client_seen > CLIENT_SILENCE_SECONDS
        return "abandoned" if silent else "submitting"


def with_route(llvm_build: str, route: Route) -> str:
    """The name of an LLVM for a pool that takes this route.

    Only some of the workers with an LLVM may have its plug-in, so those are a pool too.
    """
    return f"{llvm_build}+plugin" if route == "plugin" else llvm_build


def pool_name(version: str, llvm_build: str, format: int = FORMAT) -> str:
    """Names a pool: all the workers that would give a run the very same rows."""
    return hashlib.sha256(f"{format} {version} {llvm_build}".encode()).hexdigest()[:16]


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
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MOST_UNPACKED_BYTES:
            raise Damaged(f"a stored {kind.__name__} passes the size limit")
        return msgspec.msgpack.decode(zstandard.decompress(packed), type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise Damaged(f"a stored {kind.__name__} is damaged: {error}") from None
