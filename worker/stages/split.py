"""Shards from a module, and smaller shards from a shard."""

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from scheduler_core.shard.digest import digest_of
from scheduler_core.shard.splitter import Splitter, split_ir, split_mir
from worker.protocol import EmittedShard, Job, Shard, Unit


def splitter_for(kind: str, text: str, job: Job) -> Splitter:
    """Raises InputError."""
    split = split_ir if kind == "ir" else split_mir
    # Emitted code may be allocated later, by the user.
    return split(text, allocating=job.verify or job.emits, emitting=job.emits)


def emitted_shard(shard: Shard, job: Job, *, has_files: bool) -> list[EmittedShard]:
    """Empty unless the job writes files."""
    if not job.emits:
        return []
    symbols = splitter_for(shard.kind, shard.text, job).unique_symbols() if has_files else []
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
        text=cut.text,
        units=tuple(units),
        label=posixpath.join(posixpath.dirname(shard.label), digest_of(names)[:12]),
        user_hints=cut.user_hints,
        first_lines={n: line for n, line in shard.first_lines.items() if n in cut.first_lines},
    )
