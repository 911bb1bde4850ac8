"""`gcnsched worker`."""

import os
import signal
import sys
from pathlib import Path

from click import IntRange, command, option

from submit.commands import options as shared


@command()
@shared.required_redis
@option("--jobs", type=IntRange(1), metavar="N", help="Runners. Default: all cores.")
@option(
    "--llc",
    type=shared.program,
    multiple=True,
    metavar="PATH",
    help="An llc to offer beside the embedded LLVM; may be repeated. "
    "Default: llc-22 or llc on PATH.",
)
@option(
    "--triton",
    type=shared.program,
    multiple=True,
    metavar="PYTHON",
    help="An interpreter whose Triton to offer; may be repeated.",
)
@option(
    "--allow-flag",
    multiple=True,
    metavar="NAME",
    help="Another flag of LLVM's that clients may pass; may be repeated.",
)
@option(
    "--cache-mib",
    type=IntRange(0),
    default=512,
    metavar="MIB",
    help="The cap on the result cache in Redis.",
)
def worker(
    redis: str,
    jobs: int | None,
    llc: tuple[Path, ...],
    triton: tuple[Path, ...],
    allow_flag: tuple[str, ...],
    cache_mib: int,
) -> None:
    """Run a Celery worker until SIGTERM or Ctrl-C."""
    from worker.runner.pool import core_count
    from worker.service.daemon.supervisor import Supervisor
    from worker.service.daemon.toolchains import AvailableToolchains
    from worker.service.flags import flag_names
    from worker.service.logs import log_to_stderr
    from worker.service.store.address import parse_address
    from worker.service.store.connection import STARTUP_GRACE_SECONDS, connect
    from worker.service.store.records import MIB

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    address = parse_address(redis)
    more_flags = flag_names(allow_flag)
    available = AvailableToolchains(llc, triton)
    connection = connect(address, STARTUP_GRACE_SECONDS)
    log_to_stderr(address)
    os.environ.pop(shared.REDIS_VARIABLE, None)  # runners and llc have no need of the password
    Supervisor(connection, available, jobs or core_count(), cache_mib * MIB, more_flags).run()
