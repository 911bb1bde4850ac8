"""`gcnsched runs`, `status`, `results` and `cancel`: the runs on a cluster."""

from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, command

from scheduler_core.errors import InputError
from submit.commands import options as shared

if TYPE_CHECKING:
    from worker.service.store.connection import Connection

_run_id = argument("run", help="As `submit --detach` or `runs` gave it.")


@command()
@shared.required_redis
@shared.json
def runs(redis: str, json: Path | None) -> None:
    """List the runs on a cluster, oldest first."""
    from submit.cluster.status import summary, tabulate
    from submit.support.console import tell
    from worker.service.store.runs import Runs
    from worker.service.store.snapshot import take_snapshot

    connection = _connect(redis)
    found, snapshot = Runs(connection).all(), take_snapshot(connection)
    if json:
        _write_json(json, [summary(run, snapshot) for run in found])
    elif found:
        print(tabulate(found))
    else:
        tell("there are no runs")


@command()
@_run_id
@shared.required_redis
@shared.json
def status(run: str, redis: str, json: Path | None) -> None:
    """Show how far a run is, and what holds it up."""
    from submit.cluster.status import describe, summary
    from worker.service.store.runs import Runs
    from worker.service.store.snapshot import take_snapshot

    connection = _connect(redis)
    found, snapshot = Runs(connection).require(run), take_snapshot(connection)
    if json:
        _write_json(json, summary(found, snapshot))
    else:
        print(describe(found, snapshot))


@command()
@_run_id
@shared.required_redis
@shared.json
@shared.html
@shared.emit_mir
@shared.emit_asm
@shared.emit_schedules
@shared.prune
@shared.reproducers
@shared.top
def results(
    run: str,
    redis: str,
    json: Path | None,
    html: Path | None,
    emit_mir: Path | None,
    emit_asm: Path | None,
    emit_schedules: Path | None,
    prune: bool,
    reproducers: Path | None,
    top: int,
) -> int:
    """Wait for a run, and report it as `submit` would have."""
    from submit.cluster.client import Cluster
    from submit.output.delivery import Outputs, check_outputs, deliver
    from submit.output.previous import moved_aside_on_error
    from submit.request import Destinations
    from submit.run.collect import collect
    from submit.run.driver import resume
    from submit.support.console import progress_bar, warn

    destinations = Destinations(
        mir=emit_mir, asm=emit_asm, reproducers=reproducers, schedules=emit_schedules, prunes=prune
    )
    outputs = Outputs(json=json, html=html, destinations=destinations, table_rows=top)
    check_outputs(outputs)
    with (
        moved_aside_on_error(outputs.reports),
        Cluster(redis, warn) as cluster,
        progress_bar() as progress,
    ):
        resume(run, redis, progress)
        spec = cluster.spec_of(run)
        job = spec.job
        if (emit_mir and not job.emit_mir) or (emit_asm and not job.emit_asm):
            option = "--emit-mir" if emit_mir and not job.emit_mir else "--emit-asm"
            raise InputError(f"run {run} kept no such files: `submit` too needs {option}")
        if emit_schedules and (spec.route == "mir" or "best" not in job.options.strategies):
            raise InputError(f"run {run} found no schedules: `submit` too needs --emit-schedules")
        report = collect(*cluster.collect(run, progress), destinations)
        cluster.publish(report)
    return deliver(report, outputs)


@command()
@_run_id
@shared.required_redis
def cancel(run: str, redis: str) -> None:
    """Stop a run, its running shards included, and free its memory."""
    from worker.service.store.runs import Runs

    store = Runs(_connect(redis))
    store.stop(store.require(run).id, "cancelled")
    state = store.require(run).state
    print(f"run {run} is cancelled" if state == "cancelled" else f"run {run} had ended: {state}")


def _connect(url: str) -> "Connection":
    from worker.service.store.address import parse_address
    from worker.service.store.connection import connect

    return connect(parse_address(url))


def _write_json(path: Path, value: object) -> None:
    import msgspec

    from submit.support.files import write_output

    write_output(path, msgspec.json.encode(value) + b"\n")
