"""The cases without register allocation, on modules of usual size."""

import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final

from scheduler_core.api import schedule_mir
from tools.bench import inputs
from tools.bench.timing import Line, alternate, cores, submit, wall_seconds
from tools.harness import driver
from tools.harness.modules import kernel_modules
from tools.harness.oracle import LLC

_PASS_SECONDS: Final = re.compile(r"([\d.]+) \(\s*[\d.]+%\) +Machine Instruction Scheduler")
_SMALL_KERNEL: Final = Path(__file__).parents[2] / "examples" / "saxpy.ll"
_REGIONS: Final = 5


def mir(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    return mir_in_and_out(kernel_modules([corpus]), folder, repeats)


def mir_in_and_out(kernels: Sequence[Path], folder: Path, repeats: int) -> Iterator[Line]:
    rows = submit(kernels, "--strategy", "none", "--emit-mir", folder / "in").rows
    gpus = {folder / "in" / row.mir.before: row.mcpu for row in rows if row.mir}

    def ours() -> dict[str, float]:
        run = submit(list(gpus), "--jobs", "1", "--emit-mir", folder / "out")
        scheduling = sum(row.timing.schedule_seconds for row in run.rows)
        return {"ours": run.wall_seconds, "our pass": scheduling}

    def llc() -> dict[str, float]:
        start, scheduling = time.monotonic(), 0.0
        for path, gpu in gpus.items():
            flags = (f"-mcpu={gpu}", "-run-pass=machine-scheduler", "-time-passes")
            command = [LLC, *flags, str(path), "-o", str(folder / "llc.mir")]
            report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            scheduling += float(_PASS_SECONDS.findall(report)[0])
        return {"llc": time.monotonic() - start, "its pass": scheduling}

    with cores(1):
        took = alternate([ours, llc], repeats)
    yield Line("MIR in, scheduled MIR out", took["ours"], took["llc"], "llc", 0.3)
    yield Line("liveness, graph, scheduling", took["our pass"], took["its pass"], "its pass", 0.6)


def region(_corpus: Path, _folder: Path, repeats: int) -> Iterator[Line]:
    """How time grows with the size of one region.

    Several of each size: one region may need three attempts at a limit, and another one.
    """
    sizes = {"small": 5_000, "large": 50_000}
    texts = {
        name: [inputs.one_region(size, seed) for seed in range(_REGIONS)]
        for name, size in sizes.items()
    }

    def both() -> dict[str, float]:
        seconds = {}
        for name, regions in texts.items():
            start = time.monotonic()
            for text in regions:
                schedule_mir(text, inputs.GPU)
            seconds[name] = (time.monotonic() - start) / _REGIONS
        return seconds

    took = alternate([both], repeats)
    yield Line("a region of 50,000 instructions", took["large"], took["small"], "of 5,000", 15)


def start(_corpus: Path, _folder: Path, repeats: int) -> Iterator[Line]:
    def both() -> dict[str, float]:
        kernel = wall_seconds([*driver.GCNSCHED, "submit", "--no-cache", _SMALL_KERNEL])
        return {"kernel": kernel, "help": wall_seconds([*driver.GCNSCHED, "--help"])}

    took = alternate([both], 5 * repeats)
    yield Line("one small kernel", took["kernel"], 1, "limit", 1)
    yield Line("--help", took["help"], 0.2, "limit", 1)
