"""The instruction tables for the LLVM that made some MIR."""

import fcntl
from functools import cache
from pathlib import Path

from scheduler_core.errors import InputError
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.producer import producer_of, tables_for
from scheduler_core.target.instructions import OpcodeTables, cautious_tables, shipped_tables
from scheduler_core.target.table_format import SHIPPED_MAJORS, decode_tables, encode_tables
from worker.cache_directory import plugin_directory
from worker.llvm.toolchain import Llc, Toolchain
from worker.llvm.triton import Triton
from worker.protocol import Shard
from worker.tables.generate import generate_tables


def tables_for_shard(shard: Shard, mir: MirModule, toolchain: Toolchain) -> OpcodeTables:
    """The tables of the LLVM that made the shard's MIR.

    A user who names an unusual llc for unusual MIR is taken to name the one that made it.
    """
    is_unusual = producer_of(mir) is None and not has_shipped_tables(toolchain)
    return tables_of(toolchain)[0] if shard.kind == "ir" or is_unusual else tables_for(mir)


def has_shipped_tables(toolchain: Toolchain) -> bool:
    """A vendor's LLVM 22 is not the release, and may have other operands."""
    return toolchain.release is not None and toolchain.major in SHIPPED_MAJORS


@cache
def tables_of(toolchain: Toolchain) -> tuple[OpcodeTables, str | None]:
    """A toolchain's tables, with a warning if they are cautious ones and could be exact."""
    if has_shipped_tables(toolchain):
        return shipped_tables(toolchain.major), None
    if isinstance(toolchain, Triton):  # it comes without headers
        return cautious_tables(), None
    try:
        return OpcodeTables(decode_tables(_generated(toolchain).read_bytes())), None
    except (InputError, OSError) as error:
        warning = f"no instruction tables for LLVM {toolchain.version}, so scheduling is cautious"
        return cautious_tables(), f"{warning}: {error}"


def _generated(toolchain: Toolchain) -> Path:
    if not isinstance(toolchain, Llc):
        raise InputError("the embedded LLVM has no headers; pass --llc")
    file = plugin_directory() / f"tables-1-{toolchain.build}.zz"
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # every runner asks at once
        if not file.exists():
            draft = file.with_suffix(".draft")
            draft.write_bytes(encode_tables(generate_tables(toolchain.program, file.parent)))
            draft.replace(file)
    return file
