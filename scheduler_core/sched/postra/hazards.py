"""The wait states between a vector result and its use: a part of GCNHazardRecognizer.

llc pads with `s_nop` after us wherever they are missing, so they bear on speed alone. Here the
common ones become latencies, which the list scheduler then fills with useful work.
"""

from typing import Final

from mypy_extensions import i64

from scheduler_core.dag.edges import Edges
from scheduler_core.dag.graph import Graph
from scheduler_core.dag.mutations.mutation import mutated
from scheduler_core.mir.function import DEF, Function
from scheduler_core.support.kinds import InstructionId
from scheduler_core.target.instructions import MATRIX, VALU
from scheduler_core.target.processors import Subtarget

_AFTER_MFMA: Final = 3  # on top of its passes, before anything but an MFMA reads the result
_BEFORE_MFMA: Final = 2  # after a VALU instruction writes one of its sources
_AFTER_MASK: Final = 2  # from CDNA 3 on: between VALU instructions that write and read an SGPR


def with_wait_states(function: Function, graph: Graph, target: Subtarget) -> Graph:
    masks_wait = target.unified_file and target.architected_scratch
    first, successors = graph.region.first, graph.successors
    edges = Edges(graph.size)
    for node in range(graph.size):
        if function.flags[first + node] & VALU == 0:
            continue
        for edge in range(successors.start[node], successors.start[node + 1]):
            reader = successors.node[edge]
            if successors.wait[edge]:
                states = _wait_states(function, first + node, first + reader, masks_wait)
                edges.add(node, reader, 1 + states)
    return mutated(graph, edges, graph.cluster)


def _wait_states(function: Function, writer: i64, reader: i64, masks_wait: bool) -> i64:
    reads = function.flags[reader]
    if function.flags[writer] & MATRIX:
        return 0 if reads & MATRIX else function.opcodes[writer].latency + _AFTER_MFMA
    if reads & MATRIX:
        return _BEFORE_MFMA
    return _AFTER_MASK if masks_wait and reads & VALU and _writes_scalar(function, writer) else 0


def _writes_scalar(function: Function, instruction: InstructionId) -> bool:
    for operand in function.operands(instruction):
        register = function.register[operand]
        writes = register < 0 and function.role[operand] & DEF != 0
        if writes and function.physical[~register].name.startswith(("sgpr", "vcc")):
            return True
    return False
