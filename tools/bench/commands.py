"""The other commands that users wait for, each on a small and on a large input."""

import json
import shutil
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Final

from submit.support.status import EXIT_FINDINGS, EXIT_OK
from tools.bench.built_code import LIBRARY_GPU, rocsparse
from tools.bench.timing import Line, alternate, cpu_seconds, submit
from tools.harness.driver import GCNSCHED
from tools.harness.modules import gpu_of
from tools.harness.oracle import LLC

_EXAMPLES: Final = Path(__file__).parents[2] / "examples"
_HIP: Final = ("clang++-22", "-x", "hip", "-O3", "-nogpuinc", "-nogpulib", "--offload-device-only")
_BUILD_GPUS: Final = ("gfx908", "gfx90a", "gfx942", "gfx950")  # One source needs matrix cores.


def explain(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """The large kernel is the corpus's largest of Triton."""
    large = max((corpus / "triton").glob("*.ll"), key=lambda path: path.stat().st_size)
    yield from _explain(_EXAMPLES / "saxpy.ll", "gfx90a", folder / "cache", repeats)
    yield from _explain(large, gpu_of(large), folder / "cache", repeats)


def _explain(module: Path, gpu: str, cache: Path, repeats: int) -> Iterator[Line]:
    name = submit([module], "--verify").rows[0].name  # This also builds the plug-in.
    command = *GCNSCHED, "explain", module, name, "--verify", "--cache-dir", cache

    def ours() -> dict[str, float]:
        shutil.rmtree(cache, ignore_errors=True)
        return {"cold": cpu_seconds(*command), "again": cpu_seconds(*command)}

    def llc() -> dict[str, float]:
        return {"llc": cpu_seconds(LLC, "-O3", f"-mcpu={gpu}", module, "-o", "-")}

    took = alternate([ours, llc], repeats)
    yield Line(f"explain --verify, {module.name}, CPU", took["cold"], took["llc"], "llc", None)
    yield Line("the same again", took["again"], took["cold"], "cold", None)


def compare(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """The small runs differ in a flag of llc. The large ones are of one library, unchanged."""
    ilp = "--llc-arg=-amdgpu-sched-strategy=max-ilp"
    yield _compare(["--verify", _EXAMPLES / "gemm.ll"], [ilp], folder, repeats)
    yield _compare([LIBRARY_GPU, rocsparse(folder)], [], folder, repeats)


def _compare(
    arguments: Sequence[str | Path], change: Sequence[str], folder: Path, repeats: int
) -> Line:
    old, new, cache = folder / "old.json", folder / "new.json", folder / "cache"
    run = *GCNSCHED, "submit", *arguments, "--cache-dir", cache
    command = *GCNSCHED, "compare", old, new, "--html", folder / "page.html", "--cache-dir", cache

    def both() -> dict[str, float]:
        shutil.rmtree(cache, ignore_errors=True)
        cpu_seconds(*run, "--json", old)
        return {
            "submit": cpu_seconds(*run, *change, "--json", new),
            "compare": cpu_seconds(*command, statuses=(EXIT_OK, EXIT_FINDINGS)),
        }

    took, rows = alternate([both], repeats), len(json.loads(new.read_bytes())["functions"])
    work = f"compare --html, {rows:,} rows, CPU"
    return Line(work, took["compare"], took["submit"], "one of its runs", None)


def build(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """A build folder with one of the examples' sources, and one with all of them for four GPUs."""
    sources = sorted((_EXAMPLES / "src").glob("*.hip"))
    yield from _build([(_EXAMPLES / "src" / "saxpy.hip", "gfx90a")], folder, repeats)
    yield from _build(list(product(sources, _BUILD_GPUS)), folder, repeats)


def _build(compiles: Sequence[tuple[Path, str]], folder: Path, repeats: int) -> Iterator[Line]:
    cache, output = folder / "cache", str(folder / "out.o")
    commands = [[*_HIP, f"--offload-arch={gpu}", "-o", output, "-c", str(f)] for f, gpu in compiles]
    entries = [{"directory": ".", "file": each[-1], "arguments": each} for each in commands]
    (database := folder / "compile_commands.json").write_text(json.dumps(entries))
    submit([database], "--verify", "--source=saxpy")  # This builds the plug-in.

    def ours() -> dict[str, float]:
        took = {}
        for strategy in ("llvm", "max-occupancy"):
            shutil.rmtree(cache, ignore_errors=True)
            options = "--verify", f"--strategy={strategy}"
            took[strategy] = submit([database], *options, cache=cache).cpu_seconds
        return took | {"unchanged": submit([database], *options, cache=cache).cpu_seconds}

    def the_build() -> dict[str, float]:
        return {"build": sum(cpu_seconds(*each) for each in commands)}

    took = alternate([ours, the_build], repeats)
    for name in ("llvm", "max-occupancy", "unchanged"):
        work = f"a build of {len(commands)} commands with --verify, {name}, CPU"
        yield Line(work, took[name], took["build"], "the build", None)
