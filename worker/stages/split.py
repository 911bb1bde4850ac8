"""Shards from a module, and smaller shards from a shard."""

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from scheduler_core.ir.index import IrIndex
from scheduler_core.mir.module import MirModule, split_module
from scheduler_core.shard.digest import digest_of
from scheduler_core.shard.linkage import unique_symbols
from scheduler_core.shard.splitter import Splitter, split_ir, split_mir
from scheduler_core.text import code_bytes
from worker.protocol import EmittedShard, Job, Shard, Unit


def splitter_for(kind: str, text: str, job: Job, mir: MirModule | None = None) -> Splitter:
    """Prepares to cut a module as the job needs.

    `mir` is the text by function, if that is at hand. Raises InputError.
    """
    allocating = job.verify or job.emits  # emitted code may be allocated later, by the user
    if kind == "ir":
        return split_ir(text, allocating, job.emits)
    return split_mir(mir or split_module(text), allocating, job.emits)


def emitted_shard(shard: Shard, job: Job, lowered: IrIndex | None) -> list[EmittedShard]:
    """What a manifest of emitted files must say of this shard.

    Empty unless the job writes files. `lowered` is the IR in those that came of this shard.
    """
    if not job.emits:
        return []
    symbols = []
    if lowered is not None and shard.kind == "mir":
        symbols = unique_symbols(lowered) or shard.functions
    elif lowered is not None:  # lowering adds symbols of its own
        symbols = unique_symbols(IrIndex(shard.text))
    folder = posixpath.dirname(shard.label)
    return [EmittedShard(module=shard.module, folder=folder, unique_symbols=tuple(symbols))]


def narrow(shard: Shard, units: Sequence[Unit], job: Job) -> Shard:
    """A self-contained shard of just these units, which give the rows that they gave before.

    Its label depends on the functions alone, so a reproducer has one name however it was found.
    """
    names = sorted(name for unit in units for name in unit.functions)
    splitter = splitter_for(shard.kind, shard.text, job)
    wanted = set(names)
    cut = splitter.cut([g.number for g in splitter.groups() if not wanted.isdisjoint(g.functions)])
    return replace(
        shard,
        code=code_bytes(cut.text),
        units=tuple(units),
        label=posixpath.join(posixpath.dirname(shard.label), digest_of(names)[:12]),
        user_hints=cut.user_hints,
        first_lines={n: line for n, line in shard.first_lines.items() if n in cut.first_lines},
    )
