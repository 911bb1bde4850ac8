"""One run, from input files to a report: on local runners, or on a cluster's workers."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

import scheduler_core
from scheduler_core.errors import InputError
from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.builds.named import compilers_in
from submit.inputs.code.built import BuiltModule
from submit.inputs.files import as_text
from submit.inputs.source import Source
from submit.report import Origin, OwnRun, Report, RunInfo
from submit.run.collect import collect
from submit.run.plan import plan
from submit.run.request import Request
from submit.run.route import RouteChoice
from submit.support.cache import DiskCache
from submit.support.console import Progress, no_progress, warn
from worker.cache_entry import Cache, entries_of
from worker.code.kernel_code import CodeReader
from worker.llvm.toolchain import Toolchain
from worker.llvm.watch import Watch
from worker.plugin.build import NoHeaders
from worker.plugin.llc import plugin_in
from worker.protocol import Shard, ShardResult
from worker.runner.pool import Pool, core_count
from worker.tables.provide import tables_of

if TYPE_CHECKING:
    from submit.cluster.client import Cluster
    from submit.run.journal import Journal

_NEEDS_IR = (
    "compiled code gives figures alone; for schedules, give the build's compile_commands.json"
)
_UNSEEN = (
    "cannot be seen from this machine, so its rows are not cached, and this run's name for it "
    "may be that of another build"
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
        stored, results = cluster.collect(current.info.id, progress)
        # We know the rest ourselves, and whoever can write to Redis could have changed it there.
        current.info.compiled = stored.compiled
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
    return [f"--llc={as_text(llc)}"]


class _Run:
    def __init__(self, request: Request, resources: ExitStack) -> None:
        self._request = request
        self._resources = resources
        self._used: dict[str, Toolchain] = {}  # by build
        self._watches: dict[str, Watch] = {}  # by build
        self._rows_planned = 0
        self._allows_flag: Callable[[str], bool] = lambda _: True
        self._disk_cache = (
            resources.enter_context(DiskCache(request.cache_dir)) if request.use_cache else None
        )
        self.info: RunInfo = OwnRun(
            id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}",
            compiled=scheduler_core.COMPILED,
            version=scheduler_core.__version__,
            options=request.job,
            has_ir=False,
            input_options=request.input_options.as_arguments() + _llc_arguments(request.llc),
            suite=request.suite,
            mcpus=request.input_options.mcpus,
            function=request.function,
            trace=request.trace or request.input_options.read_trace(),
            started=time.time(),
        )

    def run_locally(self, progress: Progress) -> Iterator[ShardResult]:
        request, cache = self._request, self._disk_cache
        toolchains = request.toolchains()
        planned = self._plan(toolchains, cache, self._routes(plugin_in), lambda each: each.build)
        usual = None if request.job.needs_llc and not request.llc else toolchains.usual
        rows_done = 0
        for result in self._evaluate(planned, usual, cache):
            rows_done += len(result.rows)
            progress(rows_done, self._rows_planned)
            yield result
        if first := next(iter(self._used.values()), None):
            self.info.llvm_version, self.info.llvm_build = first.version, first.build
        self.info.warnings += filter(None, [tables_of(each)[1] for each in self._used.values()])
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
        llc = request.llc or cluster.offered(compilers_in(request.inputs, request.input_options))
        reader, llvm = cluster.choose_llvm(llc, request.job)
        if journal and llvm.build != self.info.llvm_build:
            raise InputError(f"run {self.info.id} needs LLVM {self.info.llvm_build} to go on")
        self.info.llvm_version, self.info.llvm_build = llvm.version, llvm.build

        def require_plugin(toolchain: Toolchain) -> None:
            if toolchain is not reader:
                plugin_in(toolchain)
            elif journal is None:
                cluster.require_plugin(reader, llvm)
            elif self.info.route != "plugin":  # its workers are already chosen
                raise NoHeaders("the run began without the plug-in")

        routes = self._routes(require_plugin)
        self.info.route = routes.for_ir(reader) if request.job.verify else None
        started = journal or Journal.start(Submission.of(request, self.info))
        cache = cluster.cache() if request.use_cache else None
        planned = self._plan(
            request.toolchains(reader), cache, routes, lambda t: (llvm if t is reader else t).build
        )
        try:
            cluster.submit(
                self.info, request.use_cache, started.items, self._for_cluster(planned), progress
            )
        finally:
            started.discard()
        return cluster

    def report(self, results: Iterable[ShardResult]) -> Report:
        report = collect(self.info, results, self._request.destinations)
        kernels = {row.name for row in report.functions if row.kernel}
        for rule in self._request.input_options.launches:
            if not any(map(rule.names, kernels)):
                report.run.warnings.append(f"the launch for '{rule.function}' names no kernel")
        return report

    def _evaluate(
        self, planned: Iterable[Shard | ShardResult], usual: Toolchain | None, cache: Cache | None
    ) -> Iterator[ShardResult]:
        job = self._request.job
        pool = Pool(usual, job, self._request.jobs or core_count(), self._used)
        for shard, result in self._resources.enter_context(pool).results(planned):
            if shard:
                self._watches[shard.llvm_build].check("run again")
            # This is stored at once, so that an interrupted run resumes.
            if shard and cache and self._used[shard.llvm_build].is_identified:
                cache.put_many(entries_of(shard, result, job, shard.llvm_build))
            yield result

    def _for_cluster(self, planned: Iterable[Shard | ShardResult]) -> Iterator[Shard | ShardResult]:
        """A run has one LLVM on the workers. A shard that needs another is evaluated here."""
        others = []
        for item in planned:
            if isinstance(item, Shard) and item.llvm_build != self.info.llvm_build:
                others.append(item)
            else:
                yield item
        for build in dict.fromkeys(each.llvm_build for each in others):
            self.info.warnings.append(f"the workers do not run {build}, so its modules ran here")
        yield from self._evaluate(others, None, None) if others else ()

    def _routes(self, require_plugin: Callable[[Toolchain], object]) -> RouteChoice:
        request, warn = self._request, self.info.warnings.append
        return RouteChoice(request.job, require_plugin, warn, request.route, ships=request.ships)

    def _plan(
        self,
        toolchains: Toolchains,
        cache: Cache | None,
        routes: RouteChoice,
        build_of: Callable[[Toolchain], str],
    ) -> Iterator[Shard | ShardResult]:
        request = self._request
        for item in plan(
            self._sources(self._resources.enter_context(closing(toolchains)), routes),
            request.job,
            function_pattern=request.function,
            cache=cache,
            build_of=build_of,
            reader=CodeReader(request.llc, request.job.time_limit_seconds),
            shard_cost=request.shard_cost,
            route_of=routes.of,
            on_unselected=self._note_unselected,
        ):
            if isinstance(item, ShardResult):
                self._rows_planned += len(item.rows)
            else:
                self._rows_planned += len(item.functions) * len(request.job.options.strategies)
            yield item

    def _sources(
        self, toolchains: Toolchains, routes: RouteChoice
    ) -> Iterator[Source | BuiltModule]:
        request, problems = self._request, Problems()
        for source in load_sources(
            request.inputs,
            replace(request.input_options, keeps_code=request.job.verify),
            toolchains=toolchains,
            problems=problems,
            cache=self._disk_cache,
            jobs=request.jobs or core_count(),
            job=request.job,
            allows_flag=self._allows_flag,
            trace=self.info.trace,
        ):
            if isinstance(source, BuiltModule):
                self._note_built(source)
            else:
                self.info.has_ir = True
                self._note_toolchain(source.toolchain)
                if source.configuration:
                    self.info.configurations[source.name] = source.configuration
                if routes.of(source) != "mir":
                    self._note_origin(source)
                if request.stored is not None:
                    source = replace(source, stored=request.stored, own_schedules={})
            if source.path:
                choice = [f"--module={source.name}"] * source.is_part
                self.info.inputs[source.name] = [as_text(os.path.abspath(source.path)), *choice]
            yield source
        self.info.warnings += problems.warnings
        self.info.input_errors += problems.errors
        self.info.damaged = list(dict.fromkeys(problems.damaged))

    def _note_toolchain(self, toolchain: Toolchain) -> None:
        if toolchain.build in self._used:
            return
        self._used[toolchain.build], self._watches[toolchain.build] = toolchain, Watch(toolchain)
        if not toolchain.is_identified:
            self.info.warnings.append(f"the compiler behind {toolchain.llc} {_UNSEEN}")

    def _note_origin(self, source: Source) -> None:
        target, flags = source.target, self._request.job.llc_args
        how = source.variant, source.toolchain.major, target.opt_level, (*target.llvm_flags, *flags)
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
