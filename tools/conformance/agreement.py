"""Hold `gcnsched submit` against llc on a corpus: `python -m tools.conformance.agreement CORPUS`.

CORPUS is a folder that `tools.corpus` built. Each section prints its figures and the first few
misses, and the exit status is 1 if a figure is below its bar. Sections share their runs.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Final, TypeVar

from msgspec.structs import replace

from scheduler_core.results import Row, Timing
from submit.report import row_key
from tools.corpus import lto_module
from tools.harness import driver, oracle
from tools.harness.modules import find_modules
from tools.harness.tally import Tally, show, title

_T = TypeVar("_T")

_LARGE_MODULE: Final = "libclc"  # the folder that is no part of the kernel corpus
_MOST_MIB: Final = 2048


class Suite:
    """Some modules, and the runs on them that several sections need."""

    def __init__(
        self, title: str, modules: Sequence[Path], folder: Path, compiles: bool = True
    ) -> None:
        self.title = title
        self.modules = modules
        self.folder = folder
        self.compiles = compiles  # a library has no kernel whose final figures would matter

    @cached_property
    def plain(self) -> driver.Measured:
        return driver.submit(self.modules)

    @cached_property
    def verified(self) -> list[Row]:
        verify = ("--verify", "--emit-asm", self.folder) if self.compiles else ()
        return driver.submit(self.modules, "--emit-mir", self.folder, *verify).rows

    @cached_property
    def whole(self) -> dict[str, tuple[str, dict[str, oracle.Figures]]]:
        gpus = {row.module: row.mcpu for row in self.verified}
        paths = {path.name: path for path in self.modules}
        return oracle.for_each(
            gpus, lambda module: oracle.compiled_whole(paths[Path(module).name], gpus[module])
        )

    def on_files_before(self, look: Callable[[Path, str], _T]) -> dict[str, _T]:
        gpus = {row.mir.before: row.mcpu for row in self.verified if row.mir}
        return oracle.for_each(gpus, lambda file: look(self.folder / file, gpus[file]))


def rows(suite: Suite) -> Iterator[Tally]:
    run = suite.plain
    failed = [f"{title(row)}: {row.error}" for row in run.rows if row.status != "ok"]
    modules = len({row.module for row in run.rows})
    yield Tally(f"rows are ok ({modules} modules, {run.wall_seconds:.0f} s)", len(run.rows), failed)
    over = [f"{run.peak_mib} MiB"] if run.peak_mib > _MOST_MIB else []
    yield Tally(f"run stays within 2 GB per process (peak {run.peak_mib} MiB)", 1, over)


def emitted(suite: Suite) -> Iterator[Tally]:
    """Holds the emitted files against llc.

    `--verify` has put each `after` file through the same command, and kept its assembly.
    """
    before = suite.on_files_before(oracle.resumed)
    after = {row.asm: (suite.folder / row.asm).read_text() for row in suite.verified if row.asm}
    refused = [
        f"{title(row)}: {row.error or row.notes}"
        for row in suite.verified
        if not (row.mir and before[row.mir.before] and row.asm)
    ]
    claim = f"functions pass the machine verifier, in {len(before) + len(after)} emitted files"
    yield Tally(claim, len(suite.verified), refused)
    ours = {file: oracle.descriptors(text or "") for file, text in (before | after).items()}
    direct = {module: oracle.descriptors(text) for module, (text, _) in suite.whole.items()}
    kernels = [row for row in suite.verified if row.name in direct[row.module]]
    differing = [
        title(row)
        for row in kernels
        if not (row.mir and row.asm)
        or any(
            ours[f].get(row.name) != direct[row.module][row.name] for f in (row.mir.before, row.asm)
        )
    ]
    yield Tally("kernel descriptors equal a direct compile but for sizes", len(kernels), differing)


def resumed(suite: Suite) -> Iterator[Tally]:
    """What `emitted` asks of the scheduled files, for a suite that does not run `--verify`."""
    gpus = {row.mir.after: row.mcpu for row in suite.verified if row.mir}
    passes = oracle.for_each(gpus, lambda file: oracle.resumed(suite.folder / file, gpus[file]))
    refused = [title(row) for row in suite.verified if not (row.mir and passes[row.mir.after])]
    claim = f"functions pass the machine verifier, in {len(passes)} scheduled files"
    yield Tally(claim, len(suite.verified), refused)


def pressure(suite: Suite) -> Iterator[Tally]:
    peaks = suite.on_files_before(oracle.pressure_peaks)
    misses = []
    for row in suite.verified:
        ours = row.before and (row.before.sgpr, max(row.before.vgpr, row.before.agpr))
        theirs = row.mir and peaks[row.mir.before].get(row.name)
        if ours is None or ours != theirs:
            misses.append(f"{title(row)}: {ours}, and llc has {theirs}")
    yield Tally("`before` peaks equal amdgpu-print-rp", len(suite.verified), misses)


def control(suite: Suite) -> Iterator[Tally]:
    kernels = [row for row in suite.verified if row.kernel]
    waves = [[(f and f.waves) or 0 for f in (row.final, row.control)] for row in kernels]
    spills = [[(f and f.vgpr_spills) or 0 for f in (row.final, row.control)] for row in kernels]
    misses = [
        f"{title(row)}: {ours} waves, and control has {theirs}"
        for row, (ours, theirs) in zip(kernels, waves, strict=True)
        if ours < max(theirs, 1)
    ]
    totals = "; ".join(
        f"{what} {sum(ours for ours, _ in pairs)} against {sum(theirs for _, theirs in pairs)}"
        for what, pairs in (("waves", waves), ("spilled VGPRs", spills))
    )
    yield Tally(f"kernels have `final` at least `control` ({totals})", len(kernels), misses, 0.9)


def whole(suite: Suite) -> Iterator[Tally]:
    kernels = [row for row in suite.verified if row.kernel]
    misses = []
    for row in kernels:
        llvm, theirs = row.llvm, suite.whole[row.module][1].get(row.name)
        ours = llvm and (llvm.occupancy, llvm.vgpr_spills, llvm.sgpr_spills, llvm.lds_bytes)
        if ours is None or ours != theirs:
            misses.append(f"{title(row)}: {ours}, and the whole module has {theirs}")
    claim = "kernels have the `llvm` occupancy, spills and LDS of whole-module llc"
    yield Tally(claim, len(kernels), misses, 0.99)


def shards(suite: Suite) -> Iterator[Tally]:
    for size, cost in (("smallest", 0), ("largest", 10**12)):
        again = driver.submit(suite.modules, "--shard-cost", str(cost))
        yield _same_rows(f"rows are the same with the {size} shards", suite.plain.rows, again.rows)


def celery(suite: Suite) -> Iterator[Tally]:
    with driver.private_cluster() as url:
        again = driver.submit(suite.modules, "--redis", url)
    yield _same_rows("rows are the same through Celery", suite.plain.rows, again.rows)


SECTIONS: Final = {
    section.__name__: section
    for section in (rows, emitted, pressure, control, whole, shards, celery)
}


_FOR_LIBRARY: Final = {rows: rows, emitted: resumed, pressure: pressure}
Section = Callable[[Suite], Iterator[Tally]]


def _same_rows(claim: str, expected: list[Row], got: list[Row]) -> Tally:
    first, second = (
        {row_key(row): replace(row, timing=Timing()) for row in each} for each in (expected, got)
    )
    keys = sorted(first.keys() | second.keys())
    misses = [": ".join(key[:2]) for key in keys if first.get(key) != second.get(key)]
    return Tally(claim, len(keys), misses)


def _suites(
    arguments: argparse.Namespace, folder: Path
) -> Iterator[tuple[Suite, Sequence[Section]]]:
    chosen = [SECTIONS[name] for name in arguments.sections]
    modules = list(find_modules([arguments.corpus]))
    large = [path for path in modules if path.parent.name == _LARGE_MODULE]
    kernels = [path for path in modules if path not in large]
    if arguments.sample:
        kernels = random.Random(0).sample(kernels, min(arguments.sample, len(kernels)))
    if "kernels" in arguments.inputs:
        yield Suite("kernel corpus", kernels, folder / "kernels"), chosen
    if "large" in arguments.inputs:
        fitting = [_FOR_LIBRARY[each] for each in chosen if each in _FOR_LIBRARY]
        yield Suite(_LARGE_MODULE, large, folder / "large", compiles=False), fitting
    if "lto" in arguments.inputs:
        path = folder / "lto.ll"
        path.write_text(lto_module.generate(arguments.lto_functions))
        yield Suite("LTO-style module", [path], folder / "lto"), chosen


def _parse_arguments() -> argparse.Namespace:
    inputs = ["kernels", "large", "lto"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sections", nargs="+", choices=list(SECTIONS), default=list(SECTIONS))
    parser.add_argument("--inputs", nargs="+", choices=inputs, default=inputs)
    parser.add_argument("--sample", type=int, metavar="N", help="only N kernel modules")
    parser.add_argument("--lto-functions", type=int, default=2000, metavar="N")
    return parser.parse_args()


def main() -> None:
    all_hold = True
    with tempfile.TemporaryDirectory() as folder:
        for suite, sections in _suites(_parse_arguments(), Path(folder)):
            print(suite.title, flush=True)
            for section in sections:
                all_hold &= show(section(suite))
    sys.exit(0 if all_hold else 1)


if __name__ == "__main__":
    main()
