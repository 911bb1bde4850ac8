"""From modules to work: cached rows where there are some, and shards for the rest."""

import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.results import Allocated, Route
from scheduler_core.schedule_file import stored_name
from scheduler_core.shard.splitter import Splitter
from scheduler_core.text import code_bytes
from submit.inputs.code.built import BuiltModule, figures_of, limits_of, timed_figures
from submit.inputs.launches import launch_of
from submit.inputs.source import Source
from worker.cache_entry import Cache, Keys, is_cacheable, result_in
from worker.code.code_object import BuiltKernel
from worker.code.kernel_code import CodeReader, KernelCode
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job, OwnSchedule, Shard, ShardResult, Unit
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
    build_of: Callable[[Toolchain], str] = lambda _: "",
    reader: CodeReader | None = None,
    shard_cost: int | None = None,
    route_of: Callable[[Source], Route] = lambda _: "mir",
    on_unselected: Callable[[Source, list[str]], None] | None = None,
) -> Iterator[Shard | ShardResult]:
    """Each module's cache hits, then its shards, the largest first.

    A shard is cut only when it is asked for, so runners start on the first while the others wait.
    `shard_cost` is in lines; 0 gives each unit a shard, and None chooses by the module's size.
    With `on_unselected`, that is told which kernels the pattern leaves out, and what the chosen
    functions call gets rows too, so that their estimates can take it in.
    """
    pattern = _compile(function_pattern)
    cache = cache if is_cacheable(job) else None
    folders: set[str] = set()
    for source in sources:
        if isinstance(source, BuiltModule):
            built = source.rows(lambda _, name: not pattern or pattern.search(name), reader)
            yield ShardResult(rows=[each.row for each in built])
            continue
        folder, route = _new_folder(source, folders), route_of(source)
        build = build_of(source.toolchain)
        try:
            splitter = splitter_for(source.kind, source.text, job, source.mir)
        except InputError as error:
            raise InputError(f"{source.origin}: {error}") from error
        chosen = _chosen(splitter, pattern)
        if chosen is not None and on_unselected:
            kernels = (name for group in splitter.groups() for name in group.kernels)
            on_unselected(source, [name for name in kernels if name not in chosen])
            chosen |= splitter.callees(chosen)
        units = _units(
            splitter, chosen, splitter.digests(job.verify) if cache is not None else None
        )
        units = _as_one(units, source) if route == "triton" else units
        stored = _by_stored_name(source) if job.verify and route != "mir" else {}
        units = {n: _with_kernel_facts(unit, source, job, stored) for n, unit in units.items()}
        if cache is not None:
            keys = Keys(job, build, source.target, route)
            if hits := _take_cached(units, cache, keys, source.name):
                yield merge_results(hits)
        for position, batch in enumerate(splitter.batches(list(units), shard_cost)):
            cut = splitter.cut(batch)
            yield Shard(
                module=source.name,
                mcpu=source.target.mcpu,
                kind=source.kind,
                code=code_bytes(source.text if route == "triton" else cut.text),
                units=tuple(units[number] for number in sorted(batch)),
                label=f"{folder}/{position}",
                dynamic_lds_bytes=source.target.dynamic_lds_bytes,
                opt_level=source.target.opt_level,
                llvm_flags=source.target.llvm_flags,
                triton=source.target.triton,
                is_tritons=source.is_tritons,
                route=route,
                llvm_build=build,
                user_hints=cut.user_hints,
                first_lines=cut.first_lines,
            )


def _compile(pattern: str | None) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise InputError(f"--function: not a regular expression: {error}") from error


def _chosen(splitter: Splitter, pattern: re.Pattern[str] | None) -> set[str] | None:
    """The functions that the pattern selects. None stands for all."""
    if pattern is None:
        return None
    return {name for group in splitter.groups() for name in group.functions if pattern.search(name)}


def _units(
    splitter: Splitter, chosen: set[str] | None, digests: list[str] | None
) -> dict[int, Unit]:
    """The units by their numbers in the splitter, with only the functions that are to get rows."""
    units = {}
    for group in splitter.groups():
        if functions := _matching(group.functions, chosen):
            units[group.number] = Unit(
                functions=functions,
                kernels=_matching(group.kernels, chosen),
                cost=group.cost,
                digest=digests[group.number] if digests else "",
            )
    return units


def _as_one(units: dict[int, Unit], source: Source) -> dict[int, Unit]:
    """Triton's order is stored for the very text of its module, which therefore stays whole."""
    whole = Unit(
        functions=tuple(name for unit in units.values() for name in unit.functions),
        kernels=tuple(name for unit in units.values() for name in unit.kernels),
        cost=sum(unit.cost for unit in units.values()),
        digest=hashlib.sha256(code_bytes(source.text)).hexdigest(),
    )
    return {min(units): whole} if units else {}


def _by_stored_name(source: Source) -> dict[str, list[str]]:
    """The schedules that its build has for its GPU."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for schedule in source.stored or ():
        name, gpu, _ = schedule.split(" ", 2)
        if gpu == source.mcpu:
            found[name].append(schedule)
    return found


def _with_kernel_facts(unit: Unit, source: Source, job: Job, stored: dict[str, list[str]]) -> Unit:
    """Adds what the source knows of the unit's kernels: launches, built figures and schedules.

    Whoever gives flags for llc asks what those do, and not what another compiler did.
    """
    if not (
        source.launches or source.trace or source.own_kernels or source.own_schedules or stored
    ):
        return unit
    trace = None if source.configuration else source.trace  # configurations share a name
    launches = {name: launch_of(source.launches, name, trace) for name in unit.kernels}

    def figures(kernel: BuiltKernel) -> Allocated:
        launch, lds = launches[kernel.metadata.name], source.target.dynamic_lds_bytes
        if code := _own_code(source, kernel):
            return timed_figures(kernel, code, launch, lds)
        return figures_of(kernel, limits_of(kernel, launch, lds))

    own = () if job.llc_args else unit.kernels
    scheduled = {name: source.own_schedules[name] for name in own if name in source.own_schedules}
    return replace(
        unit,
        launches=launches if source.launches or source.trace else {},
        cold=tuple(filter(source.trace.is_cold, unit.kernels)) if source.trace else (),
        own_figures={n: figures(source.own_kernels[n]) for n in own if n in source.own_kernels},
        own_schedules={
            name: OwnSchedule(fate=outcome.fate, cause=outcome.cause, figures=figures(kernel))
            for name, (outcome, kernel) in scheduled.items()
        },
        stored=tuple(each for name in unit.kernels for each in stored.get(stored_name(name), ())),
    )


def _own_code(source: Source, kernel: BuiltKernel) -> KernelCode | None:
    """Its instructions, where its own compiler has left them as assembly."""
    for part in source.own_code:
        with suppress(InputError):  # its figures stand without a time
            return (
                CodeReader().read(part, [kernel]).get(kernel.metadata.name) if part.code else None
            )
    return None


def _matching(names: list[str], chosen: set[str] | None) -> tuple[str, ...]:
    return tuple(names if chosen is None else (name for name in names if name in chosen))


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
