"""`gcnsched exporter`."""

import signal
import sys
from typing import Annotated

import typer

from submit.commands.redis_option import RedisUrl


def register(app: typer.Typer) -> None:
    app.command()(exporter)


def exporter(
    redis: RedisUrl,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")
    ] = 9477,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. There is no login.")
    ] = "127.0.0.1",
) -> None:
    """Serve the cluster's metrics to Prometheus, at /metrics."""
    from worker.service.address import parse_address
    from worker.service.connection import STARTUP_GRACE_SECONDS, connect
    from worker.service.exporter import serve
    from worker.service.logs import log_to_stderr

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    address = parse_address(redis)
    connection = connect(address, STARTUP_GRACE_SECONDS)
    log_to_stderr(address)
    serve(connection, host, port)
