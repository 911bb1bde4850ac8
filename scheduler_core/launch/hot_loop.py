"""What the loop that takes most of a kernel's time is made of."""

from scheduler_core.execution.sample import Sample
from scheduler_core.launch.caches import Demand
from scheduler_core.launch.prices import Price
from scheduler_core.model.kinds import kind_of
from scheduler_core.results import LoopMix


def hot_loop(
    sample: Sample, demands: dict[int, Demand], prices: dict[int, Price]
) -> LoopMix | None:
    """The instructions of an inner loop count for that loop alone."""
    code, costs = sample.code, sample.code.assembly.program.costs
    own: dict[int, list[int]] = {header: [] for header in code.nest.headers}
    clocks = dict.fromkeys(own, 0.0)
    for index, block in enumerate(code.blocks):
        header = code.loops.header[index]
        if header in own and sample.counts[index] and sample.counts[header]:
            own[header].append(index)
            for at in range(block.first, block.end):
                cost = prices[at].cost if at in prices else costs[at]
                clocks[header] += sample.counts[index] * float(cost.issue + cost.busy)
    if not any(clocks.values()):
        return None
    header = max(clocks, key=clocks.__getitem__)
    counts: dict[str, float] = {}
    for index in own[header]:
        for at in range(code.blocks[index].first, code.blocks[index].end):
            if costs[at].issue:
                is_scratch = at in demands and demands[at].is_scratch
                kind = kind_of(costs[at], code.assembly.line(at), is_scratch)
                counts[kind] = counts.get(kind, 0.0) + sample.counts[index] / sample.counts[header]
    return LoopMix(
        label=code.assembly.block_name(header),
        trips=sample.trips()[code.nest.headers.index(header)],
        instructions={kind: round(counts[kind]) for kind in sorted(counts) if round(counts[kind])},
    )
