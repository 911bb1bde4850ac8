"""The edges through memory of LLVM's own dependence graphs, from the end of Triton's dump.

Triton 3.9 lists nodes by position. Earlier releases paste LLVM's debug output, which also has the
graphs of later attempts at a region; those match no run of the input, and are passed over.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Final, NamedTuple

from scheduler_core.mir.function import Function
from scheduler_core.target.instructions import LOAD, STORE

_MARKER: Final = "== SCHEDULING DAG =="
_THROUGH_MEMORY: Final = ("Memory", "Barrier")
_UNIT: Final = re.compile(r"SU\((\d+)\): +(.*)")
_SUCCESSOR: Final = re.compile(r" +SU\((\d+)\): Ord +Latency=\d+ (?:Memory|Barrier)")
_REGISTER: Final = re.compile(r"%\d+")
_OPCODE: Final = re.compile(r"(?<![\w%$.:-])[A-Z]\w+")


class _Graph(NamedTuple):
    nodes: list[int]  # instructions of the function
    edges: list[tuple[int, int]]


def memory_edges(dump: str, function: Function) -> dict[int, list[int]]:
    """For each instruction, the earlier ones that it must follow.

    An access that no graph has keeps its place among all accesses of its block.
    """
    lines = dump.partition(_MARKER)[2].splitlines()
    graphs = [*_listed(lines, function), *_printed(lines, function)]
    kept, known = defaultdict(list), {node for graph in graphs for node in graph.nodes}
    for earlier, later in sorted({edge for graph in graphs for edge in graph.edges}):
        kept[max(earlier, later)].append(min(earlier, later))
    for block in function.blocks:
        accesses = [
            at for at in range(block.first, block.end) if function.flags[at] & (LOAD | STORE)
        ]
        for unknown in set(accesses) - known:
            for other in accesses:
                kept[max(unknown, other)] += [min(unknown, other)] * (other != unknown)
    return dict(kept)


def _listed(lines: list[str], function: Function) -> Iterator[_Graph]:
    regions: list[tuple[int, dict[int, str], list[tuple[int, int]]]] = []
    for line in lines:
        match line.split():
            case ["region", block, _]:
                regions.append((int(block), {}, []))
            case ["node", position, _, opcode]:
                regions[-1][1][int(position)] = opcode
            case ["edge", source, target, kind, *_] if kind in _THROUGH_MEMORY:
                regions[-1][2].append((int(source), int(target)))
    names = [opcode.name for opcode in function.opcodes]
    for number, opcodes, edges in regions:
        first = function.blocks[number].first if number < len(function.blocks) else len(names)
        if all(names[first + at : first + at + 1] == [name] for at, name in opcodes.items()):
            yield _Graph([first + at for at in opcodes], [(first + a, first + b) for a, b in edges])


def _printed(lines: list[str], function: Function) -> Iterator[_Graph]:
    regions: list[tuple[list[str], list[tuple[int, int]]]] = []
    is_among_successors = False
    for line in lines:
        if unit := _UNIT.match(line):
            regions += [([], [])] * (unit[1] == "0")
            regions[-1][0].append(_outline(unit[2]))
        elif is_among_successors and (successor := _SUCCESSOR.match(line)):
            regions[-1][1].append((len(regions[-1][0]) - 1, int(successor[1])))
        if not line.startswith("    "):
            is_among_successors = line.strip() == "Successors:"
    own = [_outline(function.line(at)) for at in range(function.size())] if regions else []
    for outlines, edges in regions:
        for first in [at for at, each in enumerate(own) if each == outlines[0]]:
            if own[first : first + len(outlines)] == outlines:
                nodes = list(range(first, first + len(outlines)))
                yield _Graph(nodes, [(first + a, first + b) for a, b in edges])


def _outline(instruction: str) -> str:
    """Its opcode and its virtual registers, which MIR and debug output spell alike."""
    operands = instruction.partition(" :: ")[0].partition(";")[0]
    return " ".join([*_OPCODE.findall(operands)[:1], *_REGISTER.findall(operands)])
