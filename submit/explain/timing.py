"""Finds where a kernel's modelled time goes: in its final code if that is at hand, else in MIR."""

from scheduler_core.analysis.findings import HotSpots, Place
from scheduler_core.analysis.places import place_of
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.launch.execution import Execution
from scheduler_core.model.hot_spots import hot_spots
from scheduler_core.model.kernel import KernelModel
from scheduler_core.model.program import program_of
from scheduler_core.support.arrays import counting


def in_mir(model: KernelModel, analysis: FunctionAnalysis) -> HotSpots:
    function = analysis.function
    walk = model.walk(program_of(function, model.table), counting(function.size()))
    places = [place_of(function, analysis.module.metadata, at) for at in range(function.size())]
    return hot_spots(model.table, walk, [f"bb.{block.number}" for block in function.blocks], places)


def in_execution(execution: Execution, directory: str) -> HotSpots:
    assembly = execution.assembly
    found = map(assembly.place, range(len(assembly.sources)))
    places = [each and Place(file=each[0], directory=directory, line=each[1]) for each in found]
    return hot_spots(execution.table, execution.walk, assembly.labels, places)
