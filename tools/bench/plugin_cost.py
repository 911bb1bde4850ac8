"""What the plug-in and a large schedule file add to a build."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from scheduler_core.schedule_file import encode_schedules, read_schedules
from tools.bench.inputs import sample_of
from tools.bench.timing import Line, Side, alternate, cores, wall_seconds
from tools.harness import driver
from tools.harness.builds import CLANG, llc_build
from tools.harness.oracle import LLC

_SCHEDULES: Final = 10_000
_SMALL_SOURCE: Final = Path(__file__).parents[2] / "examples" / "cmake" / "kernels.hip"
_HIP: Final = ("-xhip", "--offload-arch=gfx90a", "-O3", "-nogpuinc", "-nogpulib", "-c")


def plugin(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    """What the plug-in adds to a build.

    An applied order saves LLVM's scheduling, so the worst case is a file of no use.
    """
    modules = sample_of(corpus)
    own, foreign = folder / "own.schedules", folder / "foreign.schedules"
    driver.submit(modules, "--emit-schedules", own)
    found = read_schedules(own)
    others = [
        replace(line, key=f"other{n}.{line.key}")
        for n, line in enumerate(islice(cycle(found), _SCHEDULES))
    ]
    own.write_bytes(encode_schedules([*found, *others[len(found) :]]))
    foreign.write_bytes(encode_schedules(others))

    def side(name: str, command: Sequence[str], flags: Sequence[str] = ()) -> Side:
        return lambda: {name: wall_seconds([*command, *flags, "-o", folder / "out"])}

    flags = {"stock": [], "own": driver.flags(own, LLC), "foreign": driver.flags(foreign, LLC)}
    small = (CLANG, *_HIP, str(_SMALL_SOURCE))
    with cores(1):
        took = [
            alternate([side(name, llc_build(path).command, flags[name]) for name in flags], repeats)
            for path in modules
        ]
        sides = [side("stock", small), side("foreign", small, driver.flags(foreign, CLANG))]
        tiny = alternate(sides, 20 * repeats)
    stock, applied, unused = (sum(each[name] for each in took) for name in flags)
    yield Line(f"llc on {len(modules)} modules, with schedules", applied, stock, "without", 1.02)
    yield Line("the same, where none is of use", unused, stock, "without", 1.02)
    yield Line("clang on one small source", tiny["foreign"], tiny["stock"], "without", 1.02)
