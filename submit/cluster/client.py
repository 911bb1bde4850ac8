"""One run on Celery workers: choosing its LLVM, submitting it, and collecting it."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Final, Self

from scheduler_core.errors import InputError
from submit.cluster.items import items_after
from submit.cluster.outage_deadline import OutageDeadline
from submit.cluster.reproducers import drop_foreign_commands
from submit.cluster.spool import Spool
from submit.cluster.submitter import Submitter
from submit.cluster.watcher import Progress, RunWatcher
from submit.migration import read_result
from submit.report import Report, RunInfo
from worker.code_identity import code_version
from worker.errors import ServiceError
from worker.llvm.clang import Clang
from worker.llvm.discovery import find_toolchain
from worker.llvm.flags import check_llc_flags
from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.build import NoHeaders
from worker.plugin.llc import plugin_in
from worker.protocol import FORMAT, Job, ShardResult, Task
from worker.service.flags import is_listed, refuse_unlisted_flags
from worker.service.metrics.suites import note_suite_run
from worker.service.store.address import parse_address
from worker.service.store.cache import RedisCache
from worker.service.store.connection import connect
from worker.service.store.heartbeat import heartbeat
from worker.service.store.records import (
    CLIENT_SILENCE_SECONDS,
    Llvm,
    Offer,
    RunStatus,
    Spec,
    WorkerInfo,
    unpack,
)
from worker.service.store.runs import Opening, Runs
from worker.service.store.snapshot import take_snapshot

_WORKER_START_SECONDS: Final = 5.0


class Cluster:
    """A context manager for one run at a time.

    An error that leaves it cancels a run that we had not finished submitting, and Ctrl-C any run
    of ours. Otherwise the run goes on without us.
    """

    def __init__(self, url: str, warn: Callable[[str], None]) -> None:
        self._deadline = OutageDeadline(warn)
        self._connection = connect(parse_address(url))
        self._runs = Runs(self._connection)
        self._warn = warn
        self._submitter: Submitter | None = None
        self._sealed = False
        self._ended = 0.0  # of the run that was collected, by Redis's clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._submitter:
            with suppress(ServiceError):
                self._settle(self._submitter.run, kind)
            self._submitter.close()
        self._connection.close()

    def offered(self, compilers: Iterable[str]) -> Path | None:
        """The first of these that a live worker has, or whose own llc it has."""
        builds = {llvm.build for worker in self._peers() for llvm in worker.llvms}
        for compiler in compilers:
            with suppress(InputError):  # reading its inputs will say what is wrong
                own = find_toolchain(Path(compiler), verify=True)
                for each in filter(None, [own, own.own_llc if isinstance(own, Clang) else None]):
                    if each.build in builds:
                        return each.llc
        return None

    @cached_property
    def offers(self) -> set[Offer]:
        """All that the workers offered when this was first asked."""
        return {offer for worker in self._peers() for offer in worker.offers()}

    def choose_llvm(self, llc: Path | None, job: Job) -> tuple[Toolchain, Llvm, tuple[str, ...]]:
        """The toolchain that reads IR here, and the LLVM that the run is pinned to.

        Also gives the names of the flags that some workers with that LLVM allow besides the usual.
        """
        allowed_anywhere = {name for offer in self.offers for name in offer.more_flags}
        refuse_unlisted_flags(job.llc_args, allowed_anywhere)
        if llc or not job.needs_llc:
            toolchain = find_toolchain(llc, job.needs_llc)
            llvm = Llvm.of(toolchain)
        else:
            toolchain, llvm = self._any_llc()
        more_flags = max(
            (offer.more_flags for offer in sorted(self.offers) if offer.build == llvm.build),
            key=lambda names: (all(is_listed(each, names) for each in job.llc_args), len(names)),
            default=(),
        )
        refuse_unlisted_flags(job.llc_args, more_flags)
        if isinstance(toolchain, Llc) and toolchain.build == llvm.build:
            check_llc_flags(toolchain, job.llc_args)
        return toolchain, llvm, more_flags

    def require_plugin(self, toolchain: Toolchain, llvm: Llvm) -> None:
        """Raises InputError unless a worker has the plug-in.

        With none alive, take them to be like us.
        """
        workers = [each for each in self._peers() if llvm in each.llvms]
        if not workers and toolchain.build == llvm.build:
            plugin_in(toolchain)
        elif not any(llvm.build in each.plugin_builds for each in workers):
            raise NoHeaders(f"no worker has the plug-in for {llvm.build}; their logs say why")

    def cache(self) -> RedisCache:
        return RedisCache(self._connection)

    def submit(
        self,
        info: RunInfo,
        llvm: Llvm,
        work: Iterable[Task | ShardResult],
        *,
        offer_of: Callable[[Task], Offer | None],
        use_cache: bool,
        items: Spool,
        on_progress: Progress,
    ) -> None:
        """Sends a run that is pinned to `llvm`, and returns once Redis has all of it.

        Its info is stored as it stands by then. `offer_of` says which workers are to get a task.
        """
        if self._submitter:  # An earlier run has been collected.
            self._submitter.close()
        self._sealed = False
        spec = Spec(job=info.options, use_cache=use_cache, route=info.route or "mir")
        opening = Opening(info.id, code_version(), llvm.version, llvm.build, info.suite or "", spec)
        submitter = self._submitter = Submitter(self._connection, opening, items, self._warn)
        watcher = RunWatcher(self._connection, info.id, self._deadline, on_progress, submitter)
        stay_seen = partial(self._runs.stamp, info.id, "alive")
        with heartbeat(stay_seen, CLIENT_SILENCE_SECONDS / 10):
            for item in items_after(submitter.items(), work, info, offer_of):
                submitter.add(item)
                watcher.poll()
            watcher.wait(lambda status: status.sealed)
        self._sealed = True

    def spec_of(self, run: str) -> Spec:
        """What another client's run was asked to do."""
        status = self._runs.require(run)
        if status.format > FORMAT:
            raise InputError(
                f"run {run} is stored in format {status.format}, by gcnsched {status.version}; "
                f"this one reads up to format {FORMAT}"
            )
        return unpack(self._runs.field(run, "spec") or b"", Spec)

    def collect(self, run: str, on_progress: Progress) -> tuple[RunInfo, Iterator[ShardResult]]:
        """Wait for a run, ours or another client's."""
        watcher = RunWatcher(self._connection, run, self._deadline, on_progress, self._submitter)
        status, packed_info, results = watcher.collect()
        info = unpack(packed_info, RunInfo)
        self._ended = status.updated
        info.compiled = not status.uncompiled
        if self._submitter is None:  # it may have ended long ago, by a clock other than Redis's
            info.finished = info.started + status.updated - status.created
        return info, _unpack_all(status, results)

    def publish(self, report: Report) -> None:
        """Make a run that names a suite its last, for the exporter. A failure only warns."""
        if suite := report.run.suite:
            try:
                note_suite_run(self._connection, suite, report.functions, self._ended)
            except ServiceError as error:
                self._warn(f"suite {suite} is not published: {error}")

    def _settle(self, run: str, leaving_by: type[BaseException] | None) -> None:
        if not self._sealed or leaving_by is KeyboardInterrupt:
            self._runs.stop(run, "cancelled")
            return
        status = self._runs.status(run)
        if status is None or status.state != "running":
            return
        if leaving_by:
            self._warn(f"the run goes on; collect it with `gcnsched results {run}`")
        elif reason := take_snapshot(self._connection).why_unserved(status):
            self._warn(reason)

    def _any_llc(self) -> tuple[Toolchain, Llvm]:
        """Our own llc, unless the live workers have only others."""
        try:
            toolchain = find_toolchain(None, verify=True)
        except InputError:
            toolchain = find_toolchain(None, verify=False)
        ours = Llvm.of(toolchain)
        theirs = self._workers_llcs(0.0 if ours.is_llc else _WORKER_START_SECONDS)
        if ours in theirs or (ours.is_llc and not theirs):
            return toolchain, ours
        if not theirs and any(llvm.is_triton for each in self._peers() for llvm in each.llvms):
            return toolchain, ours  # Triton's kernels need no llc, and any other will say so.
        if not theirs:
            raise ServiceError("this needs llc, and neither this machine nor a live worker has one")
        newest = max(theirs, key=lambda llvm: (_release(llvm.version), llvm.build))
        return self._reader_for(newest, toolchain), newest

    def _workers_llcs(self, wait_seconds: float) -> set[Llvm]:
        deadline = time.monotonic() + wait_seconds
        while True:
            workers = take_snapshot(self._connection).workers
            if workers or time.monotonic() >= deadline:
                return {llvm for worker in self._peers() for llvm in worker.llvms if llvm.is_llc}
            time.sleep(0.1)

    def _peers(self) -> list[WorkerInfo]:
        workers = take_snapshot(self._connection).workers
        return [each for each in workers if (each.version, each.format) == (code_version(), FORMAT)]

    def _reader_for(self, llvm: Llvm, preferred: Toolchain) -> Toolchain:
        """Shards are IR as text, which an llc can read only from an LLVM no newer than itself."""
        for reader in (preferred, find_toolchain(None, verify=False)):
            if _release(reader.version)[:1] <= _release(llvm.version)[:1]:
                self._warn(f"using the workers' llc, {llvm.build}")
                return reader
            reader.close()
        raise InputError(
            f"the workers' llc is LLVM {llvm.version}, older than any LLVM on this machine; "
            "install that llc here too, and name it with --llc"
        )


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _unpack_all(status: RunStatus, results: Spool) -> Iterator[ShardResult]:
    rows = 0
    with closing(results):
        for packed in results:
            result = read_result(packed, status.format)
            drop_foreign_commands(result)
            rows += len(result.rows)
            yield result
    if rows != status.rows_total:
        raise ServiceError(f"Redis has {rows} of the {status.rows_total} rows of run {status.id}")
