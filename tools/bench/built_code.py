"""What it costs to time a large library: on one core, on two, unchanged, and on a cluster."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from tools.bench.timing import Line, alternate, cores, submit
from tools.corpus import packages
from tools.harness import driver

LIBRARY_GPU: Final = "--mcpu=gfx1030"


def rocsparse(folder: Path) -> Path:
    """Debian's rocSPARSE, which has over 10,000 kernels for each GPU."""
    return next(packages.debian(packages.ROCSPARSE, folder).glob("**/librocsparse.so.0.*"))


def library(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    inputs, cache, options = [rocsparse(folder)], folder / "cache", ("--verify", LIBRARY_GPU)

    def on_one_core() -> dict[str, float]:
        shutil.rmtree(cache, ignore_errors=True)
        with cores(1):
            return {"one": submit(inputs, *options, cache=cache).wall_seconds}

    def on_two_cores() -> dict[str, float]:
        shutil.rmtree(cache, ignore_errors=True)
        cold, again = (submit(inputs, *options, cache=cache) for _ in range(2))
        timed = sum(bool(row.llvm and row.llvm.launch) for row in cold.rows)
        seconds = {"two": cold.wall_seconds, "unchanged": again.wall_seconds}
        return seconds | {"all CPU": cold.cpu_seconds, "timed": timed}

    def on_a_cluster() -> dict[str, float]:
        with driver.private_cluster() as url:
            run = submit(inputs, *options, "--redis", url, cache=folder / "unused")
        return {"client CPU": run.cpu_seconds}

    with cores(2):
        took = alternate([on_one_core, on_two_cores, on_a_cluster], repeats)
    work = f"timing {took['timed']:,.0f} kernels"
    yield Line(f"{work} on two cores", took["two"], took["one"], "one core", 0.55)
    yield Line(f"{work}, unchanged", took["unchanged"], took["two"], "cold", 0.1)
    yield Line(f"{work}, the client's CPU", took["client CPU"], took["all CPU"], "local", 0.15)
