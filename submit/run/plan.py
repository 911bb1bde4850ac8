"""From modules to work: cached rows where there are some, and shards for the rest."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from scheduler_core.shard.splitter import Splitter
from submit.inputs.built import BuiltModule, figures_of, limits_of
from submit.inputs.launches import launch_of
from submit.inputs.source import Source
from submit.support.cache import Cache
from worker.cache_entry import Keys, is_cacheable, result_in
from worker.protocol import Job, Shard, ShardResult, Unit
from worker.runner.handle import merge_results
from worker.stages.split import splitter_for

_UNSAFE_IN_PATH: Final = re.compile(r"[^A-Za-z0-9_.+-]|^[.-]")
_LONGEST_FOLDER: Final = 120


def plan(
    sources: Iterable[Source | BuiltModule],
    job: Job,
    *,
    function_pattern: str | None = None,
    cache: Cache | None = None,
    llvm_build: str = "",
    shard_cost: int | None = None,
    route_of: Callable[[Source], Route] = lambda _: "mir",
) -> Iterator[Shard | ShardResult]:
    """Each module's cache hits, then its shards, the largest first.

    A shard is cut only when it is asked for, so runners start on the first while the others wait.
    `shard_cost` is in lines; 0 gives each unit a shard, and None chooses by the module's size.
    """
    pattern = _compile(function_pattern)
    cache = cache if is_cacheable(job) else None
    folders: set[str] = set()
    for source in sources:
        if isinstance(source, BuiltModule):
            rows = [row for row, _ in source.rows() if not pattern or pattern.search(row.name)]
            yield ShardResult(rows=rows)
            continue
        folder, route = _new_folder(source, folders), route_of(source)
        try:
            splitter = splitter_for(source.kind, source.text, job)
        except InputError as error:
            raise InputError(f"{source.origin}: {error}") from error
        units = _units(splitter, pattern, with_digests=cache is not None)
        units = {number: _with_kernel_facts(unit, source, job) for number, unit in units.items()}
        if cache is not None:
            keys = Keys(job, llvm_build, source.target, route)
            if hits := _take_cached(units, cache, keys, source.name):
                yield merge_results(hits)
        for position, batch in enumerate(splitter.batches(list(units), shard_cost)):
            cut = splitter.cut(batch)
            yield Shard(
                module=source.name,
                mcpu=source.target.mcpu,
                kind=source.kind,
                text=cut.text,
                units=tuple(units[number] for number in sorted(batch)),
                label=f"{folder}/{position}",
                dynamic_lds_bytes=source.target.dynamic_lds_bytes,
                opt_level=source.target.opt_level,
                route=route,
                user_hints=cut.user_hints,
                first_lines=cut.first_lines,
            )


def _compile(pattern: str | None) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise InputError(f"--function: not a regular expression: {error}") from error


def _units(
    splitter: Splitter, pattern: re.Pattern[str] | None, with_digests: bool
) -> dict[int, Unit]:
    """By their numbers in the splitter, with only the functions that are to get rows."""
    digests = splitter.digests() if with_digests else None
    units = {}
    for group in splitter.groups():
        if functions := _matching(group.functions, pattern):
            units[group.number] = Unit(
                functions=functions,
                kernels=_matching(group.kernels, pattern),
                cost=group.cost,
                digest=digests[group.number] if digests else "",
            )
    return units


def _with_kernel_facts(unit: Unit, source: Source, job: Job) -> Unit:
    """Whoever gives flags for llc asks what those do, and not what another compiler did."""
    if not (source.launches or source.own_kernels):
        return unit
    launches = {name: launch_of(source.launches, name) for name in unit.kernels}
    own = {
        name: figures_of(kernel, limits_of(kernel, launch, source.target.dynamic_lds_bytes))
        for name, launch in launches.items()
        if (kernel := source.own_kernels.get(name)) and not job.llc_args
    }
    return replace(unit, launches=launches, own_figures=own)


def _matching(names: list[str], pattern: re.Pattern[str] | None) -> tuple[str, ...]:
    return tuple(names if pattern is None else filter(pattern.search, names))


def _take_cached(
    units: dict[int, Unit], cache: Cache, keys: Keys, module: str
) -> list[ShardResult]:
    """The results that the cache has. Their units leave `units`."""
    wanted = {number: keys.of(unit) for number, unit in units.items()}
    entries = cache.get_many(list(wanted.values()))
    hits = []
    for (number, key), entry in zip(wanted.items(), entries, strict=True):
        if found := result_in(key, entry, module):
            hits.append(found)
            del units[number]
    return hits


def _new_folder(source: Source, taken: set[str]) -> str:
    """One path component for the source's files, distinct even where file names ignore case."""
    stem = _UNSAFE_IN_PATH.sub("_", f"{source.name[-_LONGEST_FOLDER:]}.{source.target.mcpu}")
    candidates = itertools.chain([stem], (f"{stem}.{n}" for n in itertools.count(2)))
    folder = next(name for name in candidates if name.lower() not in taken)
    taken.add(folder.lower())
    return folder
