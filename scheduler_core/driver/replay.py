"""Puts a stored order into MIR text, for a compiler that cannot load the plug-in."""

from scheduler_core.analysis.compiler_aliasing import CompilerAliasing
from scheduler_core.check.schedule import ScheduleChecker
from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.printer import print_function
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.mir.steps import read_steps
from scheduler_core.options import Options
from scheduler_core.target.instructions import cautious_tables
from scheduler_core.target.module_target import ModuleTarget


def replayed(given: MirModule, mcpu: str, steps: str, kept: dict[int, list[int]]) -> MirModule:
    """The module of one function in that order, ready to be resumed.

    `kept` are the compiler's own edges. Raises InputError, or IllegalScheduleError.
    """
    scheduler = ModuleScheduler(
        given, module="", target=ModuleTarget(mcpu), options=Options(), tables=cautious_tables()
    )
    analysis = scheduler.analyse(given.documents[0], CompilerAliasing(kept=kept))
    function = analysis.function
    reordering = read_steps(function, steps)
    ScheduleChecker(function, analysis.memory).check(reordering)
    document = Document(function.name, print_function(function, reordering))
    return repair(MirModule(given.header, [document]))
