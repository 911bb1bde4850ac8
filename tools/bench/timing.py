"""Running the sides of a comparison in turn, and stating the result."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tools.harness import driver
from worker.process.child_process import children_cpu_seconds


class Line(NamedTuple):
    work: str
    ours: float
    peer: float
    peer_name: str
    reach: float | None  # the ratio that we aim not to exceed
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.peer
        verdict = "" if self.reach is None else "ok" if ratio <= self.reach else "MISS"
        aim = "" if self.reach is None else f", at most {self.reach:g}"
        return (
            f"{verdict:4} {self.work}: {self.ours:.2f} {self.unit}; "
            f"{self.peer_name}: {self.peer:.2f} {self.unit}; ratio {ratio:.3f}{aim}"
        )


Side = Callable[[], Mapping[str, float]]


def alternate(sides: Sequence[Side], repeats: int) -> dict[str, float]:
    """The median of each named figure. Taking turns spreads any drift of the machine evenly."""
    figures: dict[str, list[float]] = {}
    for _ in range(repeats):
        for side in sides:
            for name, value in side().items():
                figures.setdefault(name, []).append(value)
                print(f"     {name}: {value:.2f}", file=sys.stderr)
    return {name: median(values) for name, values in figures.items()}


def wall_seconds(*commands: Sequence[str | Path]) -> float:
    """Runs the commands at the same time, and returns how long that took."""
    start = time.monotonic()
    for process in [subprocess.Popen(each, stdout=subprocess.DEVNULL) for each in commands]:
        if process.wait() != 0:
            raise SystemExit(f"{process.args!r} exited with status {process.returncode}")
    return time.monotonic() - start


def cpu_seconds(*command: str | Path, statuses: Container[int] = (0,)) -> float:
    """Runs the command, and returns the CPU time of all its processes."""
    before = children_cpu_seconds()
    status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    if status not in statuses:
        raise SystemExit(f"{command!r} exited with status {status}")
    return children_cpu_seconds() - before


def submit(
    modules: Sequence[Path], *options: str | Path, cache: Path | None = None
) -> driver.Measured:
    """A run that fails fast must not pass for a fast one."""
    run = driver.submit(modules, *options, cache=cache)
    for row in run.rows:
        if row.status != "ok":
            raise SystemExit(f"{row.module}: {row.name} failed: {row.error}")
    return run


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Confines this process, and all that it starts, to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
