"""Hold the initial occupancy record against the `occupancy:` field of llc's MIR.

`python -m tools.conformance.occupancy CORPUS` checks every function of the corpus, then random
attribute combinations on every processor.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from scheduler_core.ir.module import IrModule
from scheduler_core.mir.module import Document
from scheduler_core.results import Hints
from scheduler_core.sched.occupancy_record import OccupancyRecord
from scheduler_core.target.limits import FunctionLimits, function_limits
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.target.occupancy import ceil_div
from scheduler_core.target.processors import PROCESSORS
from tools.conformance.attribute_cases import random_module
from tools.harness.modules import (
    Lowered,
    add_input_arguments,
    find_llc,
    find_modules,
    function_info,
    lower,
    lower_in_shards,
    read_module,
)
from tools.harness.tally import Tally, show
from worker.llvm.toolchain import Llc


def limits_of(module: Lowered, document: Document) -> FunctionLimits:
    function = module.ir.function(document.name)
    if function is None:
        raise SystemExit(f"the IR does not define {document.name}")
    lds_bytes = int(function_info(document, "ldsSize"))
    attributes, convention = function.attributes, function.calling_convention
    return function_limits(
        ModuleTarget(module.mcpu), attributes, convention, lds_bytes, module.ir.triple
    )


def compare(tally: Tally, label: str, modules: Iterable[Lowered]) -> None:
    for module in modules:
        for document in module.mir.documents:
            ours = OccupancyRecord(limits_of(module, document), Hints()).initial
            llcs = int(function_info(document, "occupancy"))
            tally.add(f"{label} {module.mcpu} {document.name}", ours, llcs)


def random_modules(
    llc: Llc, seed: int, processors: Sequence[str], functions: int
) -> Iterator[Lowered]:
    for mcpu in processors:
        text = random_module(Random(f"{seed} {mcpu}"), mcpu, ceil_div(functions, len(processors)))
        mir = lower(llc, text, mcpu)
        yield Lowered(mcpu, mir, IrModule(mir.ir_text()), {})


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.conformance.occupancy", description=__doc__
    )
    add_input_arguments(parser)
    parser.add_argument("--random", type=int, default=2000, metavar="N", help="at least this many")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    llc = find_llc(arguments.llc)
    tallies: list[Tally] = []
    if arguments.inputs:
        tallies.append(Tally("of the inputs have llc's occupancy"))
        for path in find_modules(arguments.inputs):
            text, mcpu = read_module(llc, path, arguments.mcpu)
            compare(tallies[-1], path.name, lower_in_shards(llc, text, mcpu))
    if arguments.random:
        tallies.append(Tally(f"random ones have it, on {len(PROCESSORS)} processors"))
        modules = random_modules(llc, arguments.seed, PROCESSORS, arguments.random)
        compare(tallies[-1], f"seed {arguments.seed}", modules)
    return 0 if show(tallies) else 1


if __name__ == "__main__":
    raise SystemExit(main())
