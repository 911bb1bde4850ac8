"""Times assembly that `submit` did not make, as a worker would."""

from pathlib import Path

from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.options import Options
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.module_target import Launch, ModuleTarget
from tools.harness.modules import find_llc, lower, read_module
from worker.compilers.interface import Compiled
from worker.llvm.assembly import read_functions
from worker.stages.clocks import KernelClocks


def kernel_limits(module: Path, mcpu: str) -> dict[str, FunctionLimits]:
    llc = find_llc(None)
    mir = lower(llc, read_module(llc, module, mcpu)[0], mcpu)
    scheduler = ModuleScheduler(mir, module="", target=ModuleTarget(mcpu), options=Options())
    return {
        document.name: scheduler.analyse(document).limits
        for document in mir.documents
        if (source := scheduler.ir.function(document.name)) and source.is_entry
    }


def clocks_for(limits: dict[str, FunctionLimits], launch: Launch | None = None) -> KernelClocks:
    clocks = KernelClocks(dict.fromkeys(limits, launch or Launch()))
    for name, each in limits.items():
        clocks.add(name, each)
    return clocks


def compiled_of(assembly: str, remarks: str, mcpu: str) -> Compiled:
    functions = read_functions(assembly, remarks, mcpu)
    return Compiled(
        assembly=assembly, remarks=remarks, functions=functions, cpu_seconds=0, synchronisation={}
    )
