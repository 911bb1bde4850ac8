"""From planned work to the items of a submission."""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import InputError
from submit.report import RunInfo
from worker.protocol import Job, Shard, ShardResult
from worker.service.store.records import TooLarge, pack, unpack
from worker.service.store.runs import Item, result_item, shard_item
from worker.stages.split import narrow

Function = tuple[str, str, str]  # module, GPU and name

_ROWS_PER_ITEM: Final = 2000  # a module's cache hits come as one result, however many


def items_after(
    earlier: Iterable[Item], planned: Iterable[Shard | ShardResult], info: RunInfo
) -> Iterator[Item]:
    """The items that complete a run, the seal last. `earlier` are those of a client that died."""
    covered: set[Function] = set()
    for item in earlier:
        if item.kind == "seal":
            return
        covered.update(_functions_in(item))
    for work in planned:
        if isinstance(work, ShardResult):
            rows = [row for row in work.rows if (row.module, row.mcpu, row.name) not in covered]
            for start in range(0, len(rows), _ROWS_PER_ITEM):
                yield result_item(work.with_only(rows[start : start + _ROWS_PER_ITEM]))
        elif shard := _uncovered(work, covered, info.options):
            yield _shard_item(shard, info.options)
    yield Item("seal", pack(info))


def _functions_in(item: Item) -> list[Function]:
    if item.kind == "result":
        return [(row.module, row.mcpu, row.name) for row in unpack(item.payload, ShardResult).rows]
    shard = unpack(item.payload, Shard)
    return [(shard.module, shard.mcpu, name) for name in shard.functions]


def _uncovered(shard: Shard, covered: set[Function], job: Job) -> Shard | None:
    """The part of a shard that no stored item covers.

    The cache has changed since the first plan, so the second need not have the same shards.
    """
    if not covered:
        return shard
    units = [u for u in shard.units if (shard.module, shard.mcpu, u.functions[0]) not in covered]
    if len(units) == len(shard.units):
        return replace(shard, label=f"{shard.label}-{len(covered)}")
    return narrow(shard, units, job) if units else None


def _shard_item(shard: Shard, job: Job) -> Item:
    try:
        return shard_item(shard, len(job.options.strategies))
    except TooLarge as size:
        first = shard.units[0].functions[0]
        raise InputError(f"{shard.module}: the shard of {first} is {size}") from None
