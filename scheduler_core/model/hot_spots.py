"""Where a wave spends its clocks: by loop, and by source line."""

from typing import Final

from msgspec.structs import replace

from scheduler_core.analysis.findings import HotLine, HotLoop, HotSpots, Place
from scheduler_core.analysis.places import line_range
from scheduler_core.model.costs import CostTable
from scheduler_core.model.walk import Walk
from scheduler_core.model.wave import Wave, cases

_SHOWN: Final = 5
_LEAST_SHARE: Final = 0.02


def hot_spots(
    table: CostTable, walk: Walk, labels: list[str], places: list[Place | None]
) -> HotSpots:
    """The loops and lines that take most time, for one wave whose loads go to memory.

    A wait counts where it happens, not at its load. `labels` are by block, and `places` by
    instruction.
    """
    program, loops = walk.program, walk.nest.loops
    wave = Wave(program, table, cases(table.hardware)[1])
    clocks = [0.0] * len(program.costs)
    for visit in walk.path:
        wave.enter(loops.depth[visit.block] > 0)
        block = program.blocks[visit.block]
        for position in range(block.first, block.end):
            start = wave.now
            wave.run(walk.order, position, position + 1)
            clocks[walk.order[position]] += visit.times * float(wave.now - start)
    total = sum(clocks) or 1.0
    shares = dict.fromkeys([-1, *walk.nest.headers], 0.0)
    for index, block in enumerate(program.blocks):
        shares[loops.header[index]] += sum(clocks[block.first : block.end]) / total
    for header, outer in reversed(list(loops.outer.items())):
        shares[outer] += shares[header]
    hottest = sorted(
        zip(walk.nest.headers, walk.trips, strict=True), key=lambda loop: -shares[loop[0]]
    )
    hot_loops = []
    for header, trips in hottest[:_SHOWN]:
        blocks = [program.blocks[index] for index in loops.blocks[header]]
        members = [at for block in blocks for at in range(block.first, block.end)]
        hot_loops.append(
            HotLoop(
                label=labels[header],
                depth=loops.depth[header],
                trips=trips,
                share=shares[header],
                lines=line_range([places[at] for at in members]),
            )
        )
    by_place: dict[Place, float] = {}
    for at, place in enumerate(places):
        if place is not None:
            line = replace(place, calls=(), inlined_from=None)
            by_place[line] = by_place.get(line, 0.0) + clocks[at] / total
    hot_lines = [HotLine(place=place, share=share) for place, share in by_place.items()]
    hot_lines.sort(key=lambda line: -line.share)
    return HotSpots(
        loops=[loop for loop in hot_loops if loop.share >= _LEAST_SHARE],
        lines=[line for line in hot_lines[:_SHOWN] if line.share >= _LEAST_SHARE],
    )
