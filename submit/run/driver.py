"""One run, from input files to a report: on local runners, or on a cluster's workers."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

import scheduler_core
from scheduler_core.errors import InputError
from submit.inputs import Problems, load_sources
from submit.inputs.code.built import BuiltModule
from submit.inputs.code.kernel_code import CodeReader
from submit.inputs.files import as_text
from submit.inputs.source import Source
from submit.report import Origin, Report, RunInfo
from submit.run.collect import collect
from submit.run.plan import plan
from submit.run.request import Request
from submit.run.route import RouteChoice
from submit.run.triton_swap import write_swap_folder
from submit.support.cache import Cache, DiskCache
from submit.support.console import Progress, no_progress, warn
from worker.cache_entry import entries_of
from worker.llvm.flags import check_llc_flags
from worker.llvm.toolchain import Llc, Toolchain, find_toolchain
from worker.plugin.llc import plugin_in
from worker.protocol import Shard, ShardResult
from worker.runner.pool import Pool, core_count
from worker.tables.provide import tables_of

if TYPE_CHECKING:
    from submit.cluster.client import Cluster
    from submit.run.journal import Journal

_SWAP_UNCOMPARED = (
    "--emit-triton: without --verify, our schedules are not compared with LLVM's, and may be slower"
)
_NEEDS_IR = (
    "compiled code gives figures alone; for schedules, give the build's compile_commands.json"
)


def run(request: Request, progress: Progress = no_progress) -> Report:
    """Evaluates the request, here or on a cluster.

    Raises InputError or ServiceError. Unusable files among the inputs are in the report.
    """
    with ExitStack() as resources:
        current = _Run(request, resources)
        if request.redis is None:
            return current.report(current.run_locally(progress))
        cluster = current.send_to(request.redis, progress)
        current.info, results = cluster.collect(current.info.id, progress)
        report = current.report(results)
        cluster.publish(report)
        return report


def detach(request: Request, redis: str) -> RunInfo:
    """Hand the whole run to the cluster, and return without waiting for it."""
    with ExitStack() as resources:
        current = _Run(request, resources)
        current.send_to(redis, no_progress)
        return current.info


def resume(run_id: str, redis: str, progress: Progress) -> None:
    """Submit the rest of a run, if its client died on this machine while submitting it."""
    from submit.run.journal import Journal

    journal = Journal.adopt(run_id)
    if journal is None:
        return
    with ExitStack() as resources:
        current = _Run(journal.submission.request(), resources)
        current.info = journal.submission.info
        warn(f"the client of run {run_id} died while submitting it; submitting the rest")
        current.send_to(redis, progress, journal)


def _llc_arguments(llc: Path | None) -> list[str]:
    if llc is None:
        return []
    return [f"--llc={as_text(llc.absolute() if llc.exists() else llc)}"]


class _Run:
    def __init__(self, request: Request, resources: ExitStack) -> None:
        self._request = request
        self._resources = resources
        self._triton_dumps: dict[str, str] = {}
        self._rows_planned = 0
        self._allows_flag: Callable[[str], bool] = lambda _: True
        self._disk_cache = (
            resources.enter_context(DiskCache(request.cache_dir)) if request.use_cache else None
        )
        self.info = RunInfo(
            id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}",
            compiled=scheduler_core.COMPILED,
            version=scheduler_core.__version__,
            options=request.job,
            has_ir=False,
            input_options=request.input_options.as_arguments() + _llc_arguments(request.llc),
            suite=request.suite,
            mcpus=request.input_options.mcpus,
            function=request.function,
            started=time.time(),
        )

    def run_locally(self, progress: Progress) -> Iterator[ShardResult]:
        job, cache = self._request.job, self._disk_cache
        toolchain = find_toolchain(self._request.llc, job.needs_llc)
        if isinstance(toolchain, Llc):
            check_llc_flags(toolchain, job.llc_args)
        pool = Pool(toolchain, job, self._request.jobs or core_count())
        self._resources.enter_context(pool)
        self.info.llvm_build = toolchain.build
        routes = self._routes(partial(plugin_in, toolchain))
        rows_done = 0
        for shard, result in pool.results(self._plan(toolchain, cache, routes)):
            if shard and cache:  # at once, so that an interrupted run resumes
                cache.put_many(entries_of(shard, result, job, toolchain.build))
            rows_done += len(result.rows)
            progress(rows_done, self._rows_planned)
            yield result
        if self.info.has_ir:  # asking the embedded LLVM would start it
            self.info.llvm_version = toolchain.version
            self.info.warnings += filter(None, [tables_of(toolchain)[1]])
        if cache and cache.warning:
            self.info.warnings.append(cache.warning)

    def send_to(
        self, redis: str, progress: Progress, journal: "Journal | None" = None
    ) -> "Cluster":
        from submit.cluster.client import Cluster
        from submit.run.journal import Journal
        from submit.run.submission import Submission
        from worker.service.flags import is_listed

        request, self._allows_flag = self._request, is_listed
        cluster = self._resources.enter_context(Cluster(redis, warn))
        toolchain, llvm = cluster.choose_llvm(request.llc, request.job)
        if journal and llvm.build != self.info.llvm_build:
            raise InputError(f"run {self.info.id} needs LLVM {self.info.llvm_build} to go on")
        self.info.llvm_version, self.info.llvm_build = llvm.version, llvm.build
        routes = self._routes(partial(cluster.require_plugin, toolchain, llvm), journal)
        self.info.route = routes.for_ir if request.job.verify else None
        journal = journal or Journal.start(Submission.of(request, self.info, toolchain.llc))
        cache = cluster.cache() if request.use_cache else None
        planned = self._plan(toolchain, cache, routes)
        try:
            cluster.submit(self.info, request.use_cache, journal.items, planned, progress)
        finally:
            journal.discard()
        return cluster

    def report(self, results: Iterable[ShardResult]) -> Report:
        if self._request.triton_swap:
            results = self._with_swap_folder(self._request.triton_swap, list(results))
        report = collect(self.info, results, self._request.destinations)
        kernels = {row.name for row in report.functions if row.kernel}
        for rule in self._request.input_options.launches:
            if not any(map(rule.names, kernels)):
                report.run.warnings.append(f"the launch for '{rule.function}' names no kernel")
        return report

    def _with_swap_folder(self, folder: Path, results: list[ShardResult]) -> list[ShardResult]:
        rows = [row for result in results for row in result.rows]
        files = {path: text for result in results for path, text in result.files.items()}
        try:
            if rows:
                write_swap_folder(folder, self._triton_dumps, rows, files.__getitem__)
                if not self._request.job.verify:
                    self.info.warnings.append(_SWAP_UNCOMPARED)
        except InputError as error:  # the other outputs are still worth having
            self.info.input_errors.append(str(error))
        return results

    def _routes(
        self, require: Callable[[], object], journal: "Journal | None" = None
    ) -> RouteChoice:
        request, warn = self._request, self.info.warnings.append
        if journal:  # its workers are already chosen
            wanted = request.route if self.info.route == "plugin" else "mir"
            return RouteChoice(request.job, lambda: None, warn, wanted)
        return RouteChoice(request.job, require, warn, request.route)

    def _plan(
        self, toolchain: Toolchain, cache: Cache | None, routes: RouteChoice
    ) -> Iterator[Shard | ShardResult]:
        request = self._request
        for item in plan(
            self._sources(self._resources.enter_context(closing(toolchain)), routes),
            request.job,
            function_pattern=request.function,
            cache=cache,
            llvm_build=self.info.llvm_build,
            reader=CodeReader(toolchain.llc, request.job.time_limit_seconds),
            shard_cost=request.shard_cost,
            route_of=routes.of,
            on_unselected=self._note_unselected,
        ):
            if isinstance(item, ShardResult):
                self._rows_planned += len(item.rows)
            else:
                self._rows_planned += len(item.functions) * len(request.job.options.strategies)
            yield item

    def _sources(self, toolchain: Toolchain, routes: RouteChoice) -> Iterator[Source | BuiltModule]:
        request, problems = self._request, Problems()
        for source in load_sources(
            request.inputs,
            replace(request.input_options, keeps_code=request.job.verify),
            toolchain=toolchain,
            problems=problems,
            cache=self._disk_cache,
            jobs=request.jobs or core_count(),
            job=request.job,
            allows_flag=self._allows_flag,
        ):
            if isinstance(source, BuiltModule):
                self._note_built(source)
            else:
                self.info.has_ir = True
                if source.triton_dump:
                    self._triton_dumps[source.name] = source.triton_dump
                if routes.of(source) == "plugin":
                    self._note_origin(source, toolchain)
                if request.stored is not None:
                    source = replace(source, stored=request.stored, own_schedules={})
            if source.path:
                choice = [f"--module={source.name}"] * source.is_part
                self.info.inputs[source.name] = [as_text(os.path.abspath(source.path)), *choice]
            yield source
        self.info.warnings += problems.warnings
        self.info.input_errors += problems.errors

    def _note_origin(self, source: Source, toolchain: Toolchain) -> None:
        target, flags = source.target, self._request.job.llc_args
        how = source.variant, toolchain.major, target.opt_level, (*target.llvm_flags, *flags)
        self.info.origins.setdefault(source.name, {})[source.mcpu] = Origin(
            path=as_text(os.path.realpath(source.file)) if source.file else "",
            variant=hashlib.sha256(repr(how).encode()).hexdigest()[:6],
            takes_new_schedules=source.stored is None and not source.is_prelink,
        )

    def _note_unselected(self, source: Source, kernels: list[str]) -> None:
        self.info.unselected += [(name, source.mcpu) for name in kernels]

    def _note_built(self, module: BuiltModule) -> None:
        job = self._request.job
        self.info.llvm_version = self.info.llvm_version or module.llvm_version
        if job.emits or "best" in job.options.strategies:
            self.info.warnings.append(_NEEDS_IR)
