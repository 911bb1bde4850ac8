"""What `runs` and `status` print."""

import time
from collections.abc import Sequence

from submit.support.names import printable
from worker.service.store.records import ABANDONED, MIB, RunStatus
from worker.service.store.snapshot import ServiceSnapshot


def summary(status: RunStatus, snapshot: ServiceSnapshot) -> dict[str, object]:
    """A run's status for scripts, with Unix times."""
    return {
        "id": status.id,
        "state": status.state,
        "problem": _problem(status, snapshot),
        "suite": status.suite or None,
        "functions": status.rows_total,
        "done": status.rows_done,
        "failed": status.rows_failed,
        "shards_waiting": status.shards_waiting,
        "shards_running": status.shards_pending - status.shards_waiting,
        "retries": status.retries,
        "workers": len(snapshot.workers_for(status)),
        "version": status.version,
        "llvm_build": status.llvm_build,
        "bytes": status.pending_bytes + status.result_bytes,
        "submitted": status.created,
        "expires": status.expires,
    }


def describe(status: RunStatus, snapshot: ServiceSnapshot) -> str:
    workers = snapshot.workers_for(status)
    running = status.shards_pending - status.shards_waiting
    lines = {
        "run": status.id,
        "suite": status.suite,
        "state": status.state,
        "problem": _problem(status, snapshot),
        "functions": f"{status.rows_done} of {status.rows_total} done, {status.rows_failed} failed",
        "shards": f"{status.shards_waiting} waiting, {running} running, {status.retries} retried",
        "pinned to": f"gcnsched {status.version}, LLVM {status.llvm_build}",
        "also needs": ", ".join(list(status.offers_by_pool().values())[1:]),
        "workers": f"{len(workers)} of {len(snapshot.workers)} live can serve it, "
        f"with {sum(worker.slots for worker in workers)} slots",
        "in Redis": f"{(status.pending_bytes + status.result_bytes) / MIB:.1f} MiB",
        "submitted": _local_time(status.created),
        "expires": _local_time(status.expires),
    }
    return "\n".join(f"{name:<10} {printable(text)}" for name, text in lines.items() if text)


def tabulate(runs: Sequence[RunStatus]) -> str:
    rows = [("RUN", "STATE", "DONE", "FAILED", "SUBMITTED", "SUITE")]
    for run in runs:
        done, submitted = f"{run.rows_done}/{run.rows_total}", _local_time(run.created)
        rows.append((run.id, run.state, done, str(run.rows_failed), submitted, run.suite))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(printable("  ".join(map(str.ljust, row, widths)).rstrip()) for row in rows)


def _problem(status: RunStatus, snapshot: ServiceSnapshot) -> str | None:
    if status.state == "abandoned":
        return ABANDONED
    if status.shards_pending:
        return snapshot.why_unserved(status)
    return status.cause or None


def _local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
