"""The timing model of each kernel of a module, for assembly that `submit` did not make."""

from pathlib import Path

from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.model.kernel import KernelModel
from scheduler_core.options import Options
from scheduler_core.results import Time
from scheduler_core.target.module_target import ModuleTarget
from tools.harness.modules import find_llc, lower, read_module
from worker.llvm.assembly import CompiledFunction


def kernel_models(module: Path, mcpu: str) -> dict[str, KernelModel]:
    llc = find_llc(None)
    mir = lower(llc, read_module(llc, module, mcpu)[0], mcpu)
    scheduler = ModuleScheduler(mir, module="", target=ModuleTarget(mcpu), options=Options())
    return {
        document.name: KernelModel(scheduler.analyse(document))
        for document in mir.documents
        if (source := scheduler.ir.function(document.name)) and source.is_entry
    }


def time_of(function: CompiledFunction, model: KernelModel) -> Time:
    waves = min(function.figures.waves or 1, model.limits.cap)
    return model.compiled(function.assembly).time(waves)
