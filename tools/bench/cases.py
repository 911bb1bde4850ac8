"""The comparisons. Each takes the corpus, a scratch folder and a count of repeats."""

import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Final

from scheduler_core.api import schedule_mir
from scheduler_core.target.module_target import ModuleTarget
from submit.inputs import Problems, load_sources
from submit.inputs.source import InputOptions
from submit.run.plan import plan
from tools.bench import inputs
from tools.bench.timing import Line, alternate, cores, wall_seconds
from tools.harness import driver
from tools.harness.modules import find_modules
from tools.harness.oracle import LLC
from worker.llvm.toolchain import Embedded
from worker.protocol import Job, Shard
from worker.runner.pool import Pool

_LLC_ON_LIBCLC: Final = (LLC, "-O3", f"-mcpu={inputs.GPU}", "-o", "-")
_PASS_SECONDS: Final = re.compile(r"([\d.]+) \(\s*[\d.]+%\) +Machine Instruction Scheduler")
_SMALL_KERNEL: Final = Path(__file__).parents[2] / "examples" / "saxpy.ll"
_COPIES: Final = 10
_REGIONS: Final = 5


def mir(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    kernels = [path for path in find_modules([corpus]) if path.parent.name != "libclc"]
    rows = _submit(kernels, "--strategy", "none", "--emit-mir", folder / "in").rows
    gpus = {folder / "in" / row.mir.before: row.mcpu for row in rows if row.mir}

    def ours() -> dict[str, float]:
        run = _submit(list(gpus), "--jobs", "1", "--emit-mir", folder / "out")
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
    yield Line("MIR in, scheduled MIR out", took["ours"], took["llc"], "llc", 0.5)
    yield Line("liveness, DAG and scheduling", took["our pass"], took["its pass"], "llc's pass", 1)


def libclc(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    module = next((corpus / "libclc").glob("*.bc"))
    text = inputs.with_edits(inputs.as_text(module), 100)
    edited = inputs.write_bitcode(text, folder / "edited" / module.name)
    shards = [shard.text for shard in _shards(module)]

    def local() -> dict[str, float]:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        cold, cached, again = (
            _submit([path], cache=folder / "cache") for path in (module, module, edited)
        )
        seconds = {"cold": cold.wall_seconds, "cached": cached.wall_seconds}
        return seconds | {"edited": again.wall_seconds, "all CPU": cold.cpu_seconds}

    def cluster() -> dict[str, float]:
        with driver.private_cluster() as url:
            run = _submit([module], "--redis", url, cache=folder / "unused")
        return {"cluster": run.wall_seconds, "client CPU": run.cpu_seconds}

    def llc() -> dict[str, float]:
        return {"llc": wall_seconds([*_LLC_ON_LIBCLC, module])}

    def split() -> dict[str, float]:
        cutting = wall_seconds(["llvm-split-22", "-j2", module, "-o", folder / "part"])
        halves = [[*_LLC_ON_LIBCLC, str(folder / f"part{number}")] for number in range(2)]
        return {"split": cutting + wall_seconds(*halves)}

    def floor() -> dict[str, float]:
        start = time.monotonic()
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(_lower, shards, repeat(inputs.GPU)))
        return {"floor": time.monotonic() - start}

    with cores(2):
        took = alternate([local, llc, cluster, split, floor, partial(_overlap, module)], repeats)
    yield Line("libclc, cold", took["cold"], took["floor"], "lowering alone", 1.5)
    yield Line("libclc, cold", took["cold"], took["llc"], "llc", 0.5)
    yield Line("libclc, cold", took["cold"], took["split"], "llvm-split and two llc", None)
    yield Line("libclc, cached", took["cached"], took["llc"], "llc", 0.02)
    yield Line("libclc, 1% edited", took["edited"], took["llc"], "llc", 0.1)
    yield Line("libclc through Celery", took["cluster"], took["cold"], "the local pool", 1.15)
    yield Line("the client's CPU", took["client CPU"], took["all CPU"], "all CPU", 0.05)
    yield Line("a runner starts", took["first shard"], took["last cut"], "sharding ends", 1)


def huge(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    modules = [path for path in find_modules([corpus]) if f".{inputs.GPU}." in path.name]
    tenth = inputs.linked_copies(modules, 1, folder / "tenth.bc")
    copies = max(_COPIES, -(-120_000_000 // tenth.stat().st_size))
    whole = inputs.linked_copies(modules, copies, folder / "whole.bc")

    def small() -> dict[str, float]:  # one copy, scaled up to a tenth of them
        return {"tenth": _submit([tenth]).wall_seconds * copies / _COPIES}

    def large() -> dict[str, float]:
        run = _submit([whole])
        return {"whole": run.wall_seconds, "client": run.client_mib, "runner": run.runner_mib}

    with cores(2):
        took = alternate([small, large], repeats)
    size = f"a {whole.stat().st_size / 1e6:.0f} MB module"
    yield Line(size, took["whole"], took["tenth"], "a tenth of it", 12)
    yield Line("its client, with the reader", took["client"], 6e9 / 2**20, "6 GB", 1, "MiB")
    yield Line("its largest runner", took["runner"], 1e9 / 2**20, "1 GB", 1, "MiB")


def region(_corpus: Path, _folder: Path, repeats: int) -> Iterator[Line]:
    """Several of each size: one region may need three attempts at a limit, and another one."""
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


def _submit(
    modules: Sequence[Path], *options: str | Path, cache: Path | None = None
) -> driver.Measured:
    """A run that fails fast must not pass for a fast one."""
    run = driver.submit(modules, *options, cache=cache)
    for row in run.rows:
        if row.status != "ok":
            raise SystemExit(f"{row.module}: {row.name} failed: {row.error}")
    return run


def _shards(module: Path) -> Iterator[Shard]:
    with closing(Embedded()) as llvm:
        sources = list(load_sources([module], InputOptions(), toolchain=llvm, problems=Problems()))
    return (shard for shard in plan(sources, Job()) if isinstance(shard, Shard))


def _overlap(module: Path) -> dict[str, float]:
    """When a runner began the first shard to finish, and when the last one was cut."""
    start = time.monotonic()
    times: dict[str, float] = {}

    def cutting() -> Iterator[Shard]:
        yield from _shards(module)
        times["last cut"] = time.monotonic() - start

    with Pool(Embedded(), Job(), 2) as pool:
        for _, result in pool.results(cutting()):
            began = time.monotonic() - start - sum(result.stage_seconds.values())
            times.setdefault("first shard", began)
            if "last cut" in times:
                break
    return times


def _lower(text: str, gpu: str) -> None:
    Embedded().lower(text, ModuleTarget(gpu))
