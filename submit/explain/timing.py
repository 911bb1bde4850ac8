"""Finds where a kernel's modelled time goes: in llc's assembly if there is an llc, else in MIR."""

import re
from typing import Final

from scheduler_core.analysis.findings import HotSpots, Place
from scheduler_core.analysis.places import place_of
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.model.assembly import Assembly
from scheduler_core.model.hot_spots import hot_spots
from scheduler_core.model.kernel import KernelModel
from scheduler_core.model.program import program_of
from scheduler_core.support.arrays import counting

# The last position of a `.loc` comment is that of the outermost call.
_POSITION: Final = re.compile(r"(?:.*@\[ )?(.*?):([1-9]\d*)(?::\d+)?(?: \])*")


def in_mir(model: KernelModel, analysis: FunctionAnalysis) -> HotSpots:
    function = analysis.function
    walk = model.walk(program_of(function, model.table), counting(function.size()))
    places = [place_of(function, analysis.module.metadata, at) for at in range(function.size())]
    return hot_spots(model, walk, [f"bb.{block.number}" for block in function.blocks], places)


def in_assembly(model: KernelModel, text: str, directory: str) -> HotSpots:
    assembly = Assembly(text, model.table)
    positions = map(_POSITION.fullmatch, assembly.sources)
    places = [
        Place(file=found[1], directory=directory, line=int(found[2])) if found else None
        for found in positions
    ]
    return hot_spots(model, model.walk_compiled(assembly.program), assembly.labels, places)
