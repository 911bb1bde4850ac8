"""The vector registers that hold a value at each instruction of final code.

Assembly does not say which lanes a write leaves alone, so under divergent branches this is a floor.
"""

import re
from typing import Final

from scheduler_core.model.assembly import FILE_SLOTS, Assembly

_KEEPS_RESULT: Final = re.compile(r"\w*(?:mac|writelane|_d16|_dpp|dot\dc|atomic|swap)")


def live_registers(assembly: Assembly) -> list[int]:
    blocks = assembly.program.blocks
    effects = [_effect(assembly, at) for at in range(len(assembly.sources))]
    counts, live_in = [0] * len(effects), [0] * len(blocks)
    pending = dict.fromkeys(range(len(blocks)))  # a stack that has no block twice
    while pending:
        index, live = pending.popitem()[0], 0
        for successor in blocks[index].successors:
            live |= live_in[successor]
        for at in reversed(range(blocks[index].first, blocks[index].end)):
            read, written = effects[at]
            counts[at] = max((live | written).bit_count(), (live & ~written | read).bit_count())
            live = live & ~written | read
        if live != live_in[index]:
            live_in[index] = live
            pending.update(dict.fromkeys(blocks[index].predecessors))
    return counts


def _effect(assembly: Assembly, instruction: int) -> tuple[int, int]:
    """The registers that it reads and writes, as bits."""
    program, sets = assembly.program, [0, 0]
    for at in range(program.first_touch[instruction], program.first_touch[instruction + 1]):
        touch = int(program.touches[at])
        if touch >> 1 >= FILE_SLOTS:
            sets[touch & 1] |= 1 << (touch >> 1) - FILE_SLOTS
    keeps = _KEEPS_RESULT.match(assembly.line(instruction))
    return sets[0] | (sets[1] if keeps else 0), sets[1]
