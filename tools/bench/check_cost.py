"""What the check of final code costs for a kernel that ships."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import process_time

from scheduler_core.final_code.assembly_file import AssemblyFile
from scheduler_core.final_code.check import judge
from tools.bench.timing import Line
from tools.conformance.planted import Shipped, shipped_kernels


def check(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """The peer is the kernel's share of its module's ordinary compile."""
    kernels = list(shipped_kernels([corpus], folder, None))
    costs = [
        (median(_seconds(each) for _ in range(repeats)), each.row.timing.compile_seconds or 0)
        for each in kernels
    ]
    ours, compiles = map(sum, zip(*costs, strict=True))
    yield Line(f"checking {len(kernels)} kernels, CPU", ours, compiles, "their compile", 0.3)
    worst = max(costs, key=lambda each: each[0] / each[1])
    yield Line("the worst of them", *worst, "its compile", 0.3)


def _seconds(kernel: Shipped) -> float:
    start, row = process_time(), kernel.row
    ours = AssemblyFile("\n".join(kernel.lines), row.mcpu)
    judge(AssemblyFile(kernel.ordinary, row.mcpu), ours, row.name)
    return process_time() - start
