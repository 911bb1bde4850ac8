"""The cases on libclc and on a huge module, where reading, sharding and the cache count."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Final

from scheduler_core.target.module_target import ModuleTarget
from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.source import InputOptions
from submit.run.plan import plan
from tools.bench import inputs
from tools.bench.timing import Line, alternate, cores, submit, wall_seconds
from tools.harness import driver
from tools.harness.memory import MemoryWatch
from tools.harness.modules import find_modules
from tools.harness.oracle import LLC
from worker.llvm.toolchain import Embedded
from worker.protocol import Job, Shard
from worker.runner.pool import Pool

_LLC_ON_LIBCLC: Final = (LLC, "-O3", f"-mcpu={inputs.GPU}", "-o", "-")
_COPIES: Final = 10
_HUGE_BYTES: Final = 120_000_000
_FIRST_SHARD_SECONDS: Final = 3.5


def libclc(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    module = _libclc_of(corpus)
    shards = [shard.text for shard in _shards(module)]

    def cold() -> dict[str, float]:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        return {"cold": submit([module], cache=folder / "cache").wall_seconds}

    def split() -> dict[str, float]:
        cutting = wall_seconds(["llvm-split-22", "-j2", module, "-o", folder / "part"])
        halves = [[*_LLC_ON_LIBCLC, str(folder / f"part{number}")] for number in range(2)]
        return {"split": cutting + wall_seconds(*halves)}

    def floor() -> dict[str, float]:
        start = time.monotonic()
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(_lower, shards))
        return {"floor": time.monotonic() - start}

    with cores(2):
        took = alternate([cold, split, floor, partial(_first_shard, module)], repeats)
    yield Line("libclc, cold", took["cold"], took["split"], "llvm-split and two llc", 0.8)
    yield Line("libclc, cold", took["cold"], took["floor"], "lowering alone", 1.5)
    yield Line("a runner starts", took["first shard"], _FIRST_SHARD_SECONDS, "limit", 1)


def nightly(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """libclc as a nightly run meets it: little changed, and perhaps on a cluster."""
    module = _libclc_of(corpus)
    # Another order of use lists would be an edit of nearly every function.
    text = inputs.with_edits(inputs.as_text(module, "-preserve-ll-uselistorder"), 100)
    edited = inputs.write_bitcode(text, folder / "edited" / module.name)

    def local() -> dict[str, float]:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        cold, cached, again = (
            submit([path], cache=folder / "cache") for path in (module, module, edited)
        )
        seconds = {"cold": cold.wall_seconds, "cached": cached.wall_seconds}
        return seconds | {"edited": again.wall_seconds, "all CPU": cold.cpu_seconds}

    def cluster() -> dict[str, float]:
        with driver.private_cluster() as url:
            run = submit([module], "--redis", url, cache=folder / "unused")
        return {"cluster": run.wall_seconds, "client CPU": run.cpu_seconds}

    def llc() -> dict[str, float]:
        return {"llc": wall_seconds([*_LLC_ON_LIBCLC, module])}

    with cores(2):
        took = alternate([local, llc, cluster], repeats)
    yield Line("libclc, cold, on two cores", took["cold"], took["llc"], "llc on one", 0.5)
    yield Line("libclc, cached", took["cached"], took["llc"], "llc", 0.02)
    yield Line("libclc, 1% edited", took["edited"], took["llc"], "llc", 0.1)
    yield Line("libclc through Celery", took["cluster"], took["cold"], "the local pool", 1.15)
    yield Line("the client's CPU", took["client CPU"], took["all CPU"], "all CPU", 0.05)


def reading(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """The memory for reading a huge module, of which few functions are scheduled."""
    _, whole, _ = _huge_module(corpus, folder)

    def read() -> dict[str, float]:
        run = submit([whole], "--function", r"^c0\.")
        return {"client": run.client_mib, "seconds": run.wall_seconds}

    peak, size = alternate([read], repeats)["client"], whole.stat().st_size
    yield Line("the client, with its reader", peak, size / 2**20, "the module", 25, "MiB")


def huge(corpus: Path, folder: Path, _repeats: int) -> Iterator[Line]:
    """The huge module, once, through Redis and Celery, with every pressure query checked."""
    one, whole, copies = _huge_module(corpus, folder)
    with cores(2):
        small, _ = _checked_on_cluster(one)
        large, servers = _checked_on_cluster(whole)
    size, tenth = whole.stat().st_size / 1e6, small.wall_seconds * copies / _COPIES
    work = f"a {size:.0f} MB module of {len(large.rows)} functions"
    yield Line(work, large.wall_seconds, tenth, "a tenth of it", 12)
    yield Line("its largest runner", servers.runner_mib, 1e9 / 2**20, "1 GB", 1, "MiB")
    yield Line("its client, with the reader", large.client_mib, size, "the module", None, "MiB")
    queries = [row.queries for row in large.rows if row.queries]
    mismatches, checked = sum(q.mismatches for q in queries), sum(q.checked for q in queries)
    yield Line("mismatches", mismatches, checked, "checked", 0, "queries")


def _checked_on_cluster(module: Path) -> tuple[driver.Measured, MemoryWatch]:
    with MemoryWatch(os.getpid()) as memory, driver.private_cluster() as url:
        return submit([module], "--expensive-checks", "--redis", url), memory


def _libclc_of(corpus: Path) -> Path:
    return next((corpus / "libclc").glob("*.bc"))


def _huge_module(corpus: Path, folder: Path) -> tuple[Path, Path, int]:
    """One copy, the module of all copies, and how many those are."""
    modules = [path for path in find_modules([corpus]) if f".{inputs.GPU}." in path.name]
    one = inputs.linked_copies(modules, 1, folder / "one.bc")
    copies = max(_COPIES, -(-_HUGE_BYTES // one.stat().st_size))
    return one, inputs.linked_copies(modules, copies, folder / "whole.bc"), copies


def _shards(module: Path) -> Iterator[Shard]:
    with closing(Embedded()) as llvm:
        sources = list(
            load_sources(
                [module], InputOptions(), toolchains=Toolchains.only(llvm), problems=Problems()
            )
        )
    return (shard for shard in plan(sources, Job()) if isinstance(shard, Shard))


def _first_shard(module: Path) -> dict[str, float]:
    """When a runner began the first shard."""
    start = time.monotonic()
    with Pool(2, Embedded()) as pool:
        pool.warm_up()
        result = pool.submit(next(_shards(module)), Job()).result()
        return {"first shard": time.monotonic() - start - sum(result.stage_seconds.values())}


def _lower(text: str) -> None:
    Embedded().lower(text, ModuleTarget(inputs.GPU))
