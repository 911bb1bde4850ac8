"""What real figures cost, in CPU time of all processes, beside one compile of the same modules."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from tools.bench.inputs import sample_of
from tools.bench.timing import Line, Side, alternate, submit, wall_seconds
from tools.harness.modules import gpu_of
from tools.harness.oracle import LLC
from worker.llvm.compiler import children_cpu_seconds

_REACH: Final = {"none": 2.0, "max-occupancy": 2.5, "best": 7.0}


def verify(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    modules = sample_of(corpus)
    submit(modules[:1], "--verify")  # the plug-in is built once for a machine

    def llc() -> dict[str, float]:
        before = children_cpu_seconds()
        for module in modules:
            wall_seconds([LLC, "-O3", f"-mcpu={gpu_of(module)}", module, "-o", "-"])
        return {"llc": children_cpu_seconds() - before}

    def greedy(name: str) -> Side:
        return lambda: {name: submit(modules, "--strategy", name, "--verify").cpu_seconds}

    def best() -> dict[str, float]:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        options = ("--emit-schedules", folder / "schedules")
        cold, again = (submit(modules, *options, cache=folder / "cache") for _ in range(2))
        return {"best": cold.cpu_seconds, "unchanged": again.cpu_seconds}

    took = alternate([llc, greedy("none"), greedy("max-occupancy"), best], repeats)
    for name, reach in _REACH.items():
        yield Line(
            f"{name} with --verify, {len(modules)} modules", took[name], took["llc"], "llc", reach
        )
    yield Line("--emit-schedules, unchanged", took["unchanged"], took["best"], "cold", 0.05)
