"""`gcnsched worker`."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from submit.commands.redis_option import RedisUrl


def register(app: typer.Typer) -> None:
    app.command()(worker)


def worker(
    redis: RedisUrl,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runners. Default: all cores.")
    ] = None,
    llc: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="An llc to offer beside the embedded LLVM; may be repeated. "
            "Default: llc-22 or llc on PATH.",
        ),
    ] = None,
    cache_mib: Annotated[
        int, typer.Option(min=0, metavar="MIB", help="The cap on the result cache in Redis.")
    ] = 512,
) -> None:
    """Run a Celery worker until SIGTERM or Ctrl-C."""
    from worker.pool import core_count
    from worker.service.address import parse_address
    from worker.service.connection import STARTUP_GRACE_SECONDS, connect
    from worker.service.logs import log_to_stderr
    from worker.service.offer import Offer
    from worker.service.records import MIB
    from worker.service.supervisor import Supervisor

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    address = parse_address(redis)
    offer = Offer(llc or [])
    connection = connect(address, STARTUP_GRACE_SECONDS)
    log_to_stderr(address)
    os.environ.pop("GCNSCHED_REDIS", None)  # runners and llc have no need of the password
    Supervisor(connection, offer, jobs or core_count(), cache_mib * MIB).run()
