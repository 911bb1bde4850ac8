"""`gcnsched runs`, `status`, `results` and `cancel`: the runs on a cluster."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler_core.errors import InputError
from submit.commands import options as shared
from submit.commands.redis_option import RedisUrl

if TYPE_CHECKING:
    from worker.service.connection import Connection

RunId = Annotated[
    str, typer.Argument(metavar="RUN", help="As `submit --detach` or `runs` gave it.")
]
JsonSummary = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write it as JSON; - is stdout.")
]


def register(app: typer.Typer) -> None:
    for command in (runs, status, results, cancel):
        app.command()(command)


def runs(redis: RedisUrl, json: JsonSummary = None) -> None:
    """List the runs on a cluster, oldest first."""
    from submit.cluster.status import summary, tabulate
    from submit.console import tell
    from worker.service.census import take_census
    from worker.service.runs import Runs

    connection = _connect(redis)
    found, census = Runs(connection).all(), take_census(connection)
    if json:
        _write_json(json, [summary(run, census) for run in found])
    elif found:
        print(tabulate(found))
    else:
        tell("there are no runs")


def status(run: RunId, redis: RedisUrl, json: JsonSummary = None) -> None:
    """Show how far a run is, and what holds it up."""
    from submit.cluster.status import describe, summary
    from worker.service.census import take_census
    from worker.service.runs import Runs

    connection = _connect(redis)
    found, census = Runs(connection).require(run), take_census(connection)
    if json:
        _write_json(json, summary(found, census))
    else:
        print(describe(found, census))


def results(
    run: RunId,
    redis: RedisUrl,
    json: shared.JsonOption = None,
    html: shared.HtmlOption = None,
    emit_mir: shared.EmitMirOption = None,
    emit_asm: shared.EmitAsmOption = None,
    reproducers: shared.ReproducersOption = None,
    top: shared.TopOption = shared.DEFAULT_TABLE_ROWS,
) -> None:
    """Wait for a run, and report it as `submit` would have."""
    from submit.cluster.client import Cluster
    from submit.collect import Folders, collect
    from submit.console import progress_bar, warn
    from submit.outputs import Outputs, check_outputs, deliver
    from submit.run import resume

    folders = Folders(mir=emit_mir, asm=emit_asm, reproducers=reproducers)
    outputs = Outputs(json=json, html=html, folders=folders, table_rows=top)
    check_outputs(outputs)
    with Cluster(redis, warn) as cluster, progress_bar() as progress:
        resume(run, redis, progress)
        job = cluster.job_of(run)
        if (emit_mir and not job.emit_mir) or (emit_asm and not job.emit_asm):
            option = "--emit-mir" if emit_mir and not job.emit_mir else "--emit-asm"
            raise InputError(f"run {run} kept no such files: `submit` too needs {option}")
        report = collect(*cluster.collect(run, progress), folders)
        cluster.publish(report)
    raise typer.Exit(deliver(report, outputs))


def cancel(run: RunId, redis: RedisUrl) -> None:
    """Stop a run, its running shards included, and free its memory."""
    from worker.service.runs import Runs

    store = Runs(_connect(redis))
    store.stop(store.require(run).id, "cancelled")
    state = store.require(run).state
    print(f"run {run} is cancelled" if state == "cancelled" else f"run {run} had ended: {state}")


def _connect(url: str) -> "Connection":
    from worker.service.address import parse_address
    from worker.service.connection import connect

    return connect(parse_address(url))


def _write_json(path: Path, value: object) -> None:
    import msgspec

    from submit.files import write_output

    write_output(path, msgspec.json.encode(value) + b"\n")
