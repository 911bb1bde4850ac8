"""One module as the rest of the client sees it, whatever file it came in."""

from typing import Literal

from msgspec import Struct


class Source(Struct, frozen=True, kw_only=True):
    name: str  # the `module` of its rows; unique in the run
    origin: str  # where it came from, for messages
    kind: Literal["ir", "mir"]
    text: str  # IR as the run's LLVM prints it, or MIR with Unix line ends
    mcpu: str  # the text agrees with it
    dynamic_lds_bytes: int = 0
    warnings: tuple[str, ...] = ()
    triton_dump: str | None = None  # its file name, if it came from a TRITON_DUMP_MIR folder
