"""Run the real command line, locally or on a private cluster."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Final, NamedTuple

from scheduler_core.results import Row
from submit.report import read_report
from submit.support.status import EXIT_FINDINGS, EXIT_OK
from tools.harness.memory import MemoryWatch
from worker.process.child_process import ChildProcess
from worker.service.store.address import parse_address
from worker.service.store.connection import connect
from worker.service.store.snapshot import take_snapshot

GCNSCHED: Final = (sys.executable, "-P", "-m", "submit")
_START_SECONDS: Final = 30


class Measured(NamedTuple):
    rows: list[Row]
    wall_seconds: float
    peak_mib: int  # of the largest single process
    cpu_seconds: float  # of all processes
    client_mib: int
    runner_mib: int


def submit(inputs: Sequence[Path], *options: str | Path, cache: Path | None = None) -> Measured:
    """A local run, unless `options` name a Redis. Without `cache` it is cold.

    Launch-time LDS is left out, as llc leaves it out.
    """
    environment = {name: value for name, value in os.environ.items() if name != "GCNSCHED_REDIS"}
    caching = ["--cache-dir", str(cache)] if cache else ["--no-cache"]
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        command = [*GCNSCHED, "submit", *inputs, *options, *caching, "--dynamic-lds=0"]
        command += ["--json", result]
        started = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
        with MemoryWatch(process.pid) as memory:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (EXIT_OK, EXIT_FINDINGS):
            raise SystemExit(f"gcnsched submit exited with status {process.returncode}")
        return Measured(
            read_report(result).functions,
            seconds,
            usage.ru_maxrss >> 10,
            usage.ru_utime + usage.ru_stime,
            memory.client_mib,
            memory.runner_mib,
        )


@contextmanager
def private_cluster(*redis_conf: Path, worker_options: Sequence[str] = ()) -> Iterator[str]:
    """The URL of a new Redis with one worker."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        socket = Path(folder, "redis.sock")
        place = ["--port", "0", "--unixsocket", str(socket), "--dir", folder, "--logfile", "log"]
        redis = ["redis-server", *map(str, redis_conf), *place]
        stack.callback(ChildProcess(redis, subprocess.DEVNULL).stop)
        url = f"unix://{socket}"
        connection = stack.enter_context(closing(connect(parse_address(url), _START_SECONDS)))
        worker = [*GCNSCHED, "worker", "--redis", url, *worker_options]
        stack.callback(ChildProcess(worker, subprocess.DEVNULL).stop)
        # A client sends Triton's modules only to workers that are there when it starts.
        deadline = time.monotonic() + _START_SECONDS
        while not take_snapshot(connection).workers and time.monotonic() < deadline:
            time.sleep(0.1)
        yield url


def flags(schedules: Path, compiler: str, *options: str) -> list[str]:
    command = [*GCNSCHED, "flags", str(schedules), "--compiler", compiler, *options]
    return shlex.split(subprocess.check_output(command, text=True))
