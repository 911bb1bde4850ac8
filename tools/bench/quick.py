"""The headline figures on a small fixed sample, to be run after every change to the core."""

from collections.abc import Iterator
from pathlib import Path
from typing import Final

from tools.bench.inputs import sample_of
from tools.bench.scheduling import mir_in_and_out
from tools.bench.timing import Line
from tools.bench.verify_cost import verify_costs

_MODULES: Final = 14


def quick(corpus: Path, folder: Path, repeats: int) -> Iterator[Line]:
    modules = sample_of(corpus, _MODULES)
    yield from mir_in_and_out(modules, folder, repeats)
    yield from verify_costs(modules, ("llvm", "max-occupancy", "best"), repeats)
