"""Hold our dependence graphs against the edges that LLVM wrote into Triton's MIR dumps.

    python -m tools.conformance.triton_dag DUMP_FOLDER

Two graphs may allow the same orders with different edges, so each edge of one is looked up among
the paths of the other. A true dependence that we lack is a bug, and exits 1. Other edges may
differ where one side knows more about lanes or aliasing; they are counted by kind.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

import click

from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.mir.function import Function
from scheduler_core.mir.module import split_module
from scheduler_core.mir.user_file import TRITON_DAG_MARKER
from scheduler_core.options import Options
from scheduler_core.target.module_target import ModuleTarget
from submit.inputs.ir.targets import gpu_in_triple, triple_of

TRUE_DEPENDENCE: Final = "Data"

Edge = tuple[int, int]


@dataclass
class DumpedRegion:
    block: int  # its place in the function, which need not be its number
    opcodes: dict[int, str] = field(default_factory=dict)
    edges: list[tuple[int, int, str]] = field(default_factory=list)  # source, target, kind


@dataclass
class Comparison:
    theirs: Counter[str] = field(default_factory=Counter)  # edges, by kind
    lacking: list[tuple[str, str, str]] = field(default_factory=list)  # kind, source, target
    ours: int = 0
    extra: int = 0  # of ours, which no path of theirs implies


def read_regions(trailer: str) -> list[DumpedRegion]:
    """Reads the graphs after the marker. A node is an instruction's position in its block."""
    regions: list[DumpedRegion] = []
    for line in trailer.splitlines():
        match line.split():
            case ["region", block, *_]:
                regions.append(DumpedRegion(int(block)))
            case ["node", position, _, opcode]:
                regions[-1].opcodes[int(position)] = opcode
            case ["edge", source, target, kind, *_]:
                regions[-1].edges.append((int(source), int(target), kind))
    return regions


def compare(dump: str) -> Comparison:
    mir_text, marker, trailer = dump.partition(TRITON_DAG_MARKER)
    mir = split_module(mir_text + "\n")
    mcpu = gpu_in_triple(triple_of(mir.header))
    if not marker or mcpu is None or len(mir.documents) != 1:
        raise ValueError("not a dump of one function with its edges and its GPU")
    scheduler = ModuleScheduler(mir, module="dump", target=ModuleTarget(mcpu), options=Options())
    analysis = scheduler.analyse(mir.documents[0])
    our_edges = list(_our_edges(analysis))
    we_order = _Paths(our_edges + list(_boundary_edges(analysis)))
    comparison = Comparison()
    for region in read_regions(trailer):
        first = _block_start(region, analysis.function)
        edges = [(first + source, first + target, kind) for source, target, kind in region.edges]
        for source, target, kind in edges:
            comparison.theirs[kind] += 1
            if not we_order.joins(source, target):
                lines = analysis.function.line(source), analysis.function.line(target)
                comparison.lacking.append((kind, *lines))
        they_order = _Paths((source, target) for source, target, _ in edges)
        inside = {first + position for position in region.opcodes}
        shared = [edge for edge in our_edges if edge[0] in inside and edge[1] in inside]
        comparison.ours += len(shared)
        comparison.extra += sum(not they_order.joins(*edge) for edge in shared)
    return comparison


class _Paths:
    """Which instructions must follow which, as one bit set for each. Edges point forwards."""

    def __init__(self, edges: Iterable[Edge]) -> None:
        self._after: dict[int, int] = {}
        for source, target in sorted(edges, reverse=True):
            reached = 1 << target | self._after.get(target, 0)
            self._after[source] = self._after.get(source, 0) | reached

    def joins(self, source: int, target: int) -> bool:
        return bool(self._after.get(source, 0) >> target & 1)


def _our_edges(analysis: FunctionAnalysis) -> Iterator[Edge]:
    for graph in analysis.graphs():
        first, links = graph.region.first, graph.successors
        for node in range(graph.size):
            for edge in range(links.start[node], links.start[node + 1]):
                yield first + node, first + links.node[edge]


def _boundary_edges(analysis: FunctionAnalysis) -> Iterator[Edge]:
    """The edges that an instruction outside our regions implies, since nothing crosses it."""
    inside = {region.first: range(region.first, region.end) for region in analysis.regions}
    previous, position = range(0), 0
    while position < analysis.function.size():
        current = inside.get(position, range(position, position + 1))
        yield from ((source, target) for source in previous for target in current)
        previous, position = current, current.stop


def _block_start(region: DumpedRegion, function: Function) -> int:
    first = function.blocks[region.block].first
    for position, opcode in region.opcodes.items():
        if function.opcodes[first + position].name != opcode:
            raise ValueError(f"instruction {position} of block {region.block} is no {opcode}")
    return first


@click.command(help=__doc__)
@click.argument("folder", type=Path)
def main(folder: Path) -> None:
    dumps = sorted(folder.glob("*.txt"))
    if not dumps:
        raise SystemExit(f"{folder} holds no dump")
    comparisons = [compare(path.read_text()) for path in dumps]
    theirs = sum((comparison.theirs for comparison in comparisons), Counter[str]())
    lacking = [edge for comparison in comparisons for edge in comparison.lacking]
    print(f"{len(dumps)} dumps")
    for kind, count in theirs.most_common():
        examples = [edge for edge in lacking if edge[0] == kind]
        print(f"{kind:>8}: our graphs imply {count - len(examples)} of LLVM's {count} edges")
        for _, source, target in examples[:3]:
            print(f"{'':10}not {source[:110]}\n{'':10}  > {target[:110]}")
    ours = sum(comparison.ours for comparison in comparisons)
    extra = sum(comparison.extra for comparison in comparisons)
    print(f"LLVM's graphs imply {ours - extra} of our {ours} edges")
    raise SystemExit(any(kind == TRUE_DEPENDENCE for kind, *_ in lacking))


if __name__ == "__main__":
    main()
