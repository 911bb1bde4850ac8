"""Which lanes of each virtual register are live between blocks, as LLVM's LiveIntervals has it.

A lane is live where a def of it may reach and a read of it lies ahead. So a read of a tuple that
is only partly defined reads only that part. No order that the dependence graph allows changes any
of this.

Most values that leave a block enter the next one too, so only the differences are kept. Whoever
walks up through the function applies them at each border.
"""

from typing import Final, final

from librt.vecs import append, pop, vec
from mypy_extensions import i64

from scheduler_core.mir.function import DEF, INTERNAL, UNDEF, Function
from scheduler_core.support.arrays import Buckets, counting, filled
from scheduler_core.support.kinds import LaneMask, RegisterId

_READS_NOTHING: Final = DEF | UNDEF | INTERNAL


@final
class Liveness:
    """The lanes that are live between blocks.

    Border b lies above block b, and the last one below the last block. `changes` lists for each
    border the registers whose live lanes differ on its two sides.
    """

    def __init__(self, function: Function) -> None:
        summaries = _Summaries(function)
        flow = _Dataflow(function, summaries)
        self.changes = Buckets(len(function.blocks) + 1, flow.border, counting(len(flow.border)))
        self.register = flow.register  # these three are by change
        self.above = flow.above
        self.below = flow.below
        self.reads = summaries.reads  # by operand: the lanes that it reads
        self.crosses_blocks = flow.crosses_blocks  # by register, as 0 or 1
        self.partly_undefined = summaries.partly_undefined  # the same: a read may find a gap
        for operand in range(len(self.reads) if flow.has_gaps else 0):
            if summaries.exposed_by[operand]:
                gap = summaries.exposed_by[operand] & summaries.gap[summaries.entry[operand]]
                self.reads[operand] &= ~gap


def live_lanes(function: Function, liveness: Liveness, position: i64, block: i64) -> dict[int, int]:
    """The live lanes of each register above a position of a block, or at the block's end."""
    live = filled(len(function.register_file), 0)
    starts, changes = function.first_operand, liveness.changes
    for index in range(len(function.blocks) - 1, block - 1, -1):
        for at in range(changes.start[index + 1], changes.start[index + 2]):
            live[liveness.register[changes.items[at]]] = liveness.above[changes.items[at]]
        first, end = max(function.blocks[index].first, position), function.blocks[index].end
        for instruction in range(end - 1, first - 1, -1):
            for operand in range(starts[instruction], starts[instruction + 1]):
                if function.register[operand] >= 0 and function.role[operand] & DEF:
                    live[function.register[operand]] &= ~function.lanes[operand]
            for operand in range(starts[instruction], starts[instruction + 1]):
                if liveness.reads[operand]:
                    live[function.register[operand]] |= liveness.reads[operand]
    return {register: live[register] for register in range(len(live)) if live[register]}


@final
class _Summaries:
    """What each block does to each register that it mentions: an entry for each such pair."""

    def __init__(self, function: Function) -> None:
        most = len(function.register)
        self.count: i64 = 0
        self.block, self.previous = filled(most, 0), filled(most, 0)
        self.exposed = filled(most, 0)  # read before any write
        self.overwritten = filled(most, 0)
        self.defined = filled(most, 0)  # written, and not discarded since
        self.gap = filled(most, 0)  # exposed, and reached by no def; the dataflow finds these
        self.latest = filled(len(function.register_file), -1)  # by register; `previous` links them
        self.partly_undefined = filled(len(function.register_file), 0)
        # By operand.
        self.entry, self.reads, self.exposed_by = filled(most, 0), filled(most, 0), filled(most, 0)
        for index, block in enumerate(function.blocks):
            self._add_block(function, index, block.first, block.end)

    def _add_block(self, function: Function, block: i64, first: i64, end: i64) -> None:
        starts, registers, roles = function.first_operand, function.register, function.role
        exposed, overwritten, defined = self.exposed, self.overwritten, self.defined
        entries, reads, exposed_by, latest = self.entry, self.reads, self.exposed_by, self.latest
        first_entry = self.count
        for instruction in range(first, end):
            discards = False
            for operand in range(starts[instruction], starts[instruction + 1]):
                register, role = registers[operand], roles[operand]
                if register < 0:
                    continue
                if latest[register] < first_entry:
                    self.block[self.count], self.previous[self.count] = block, latest[register]
                    latest[register] = self.count
                    self.count += 1
                entry = entries[operand] = latest[register]
                discards = discards or role & (DEF | UNDEF) == DEF | UNDEF
                if role & _READS_NOTHING == 0:
                    lanes = function.lanes[operand]
                    exposed_by[operand] = lanes & ~overwritten[entry]
                    exposed[entry] |= exposed_by[operand]
                    reads[operand] = lanes & (defined[entry] | ~overwritten[entry])
                    if reads[operand] != lanes:
                        self.partly_undefined[register] = 1
            # The defs of one instruction take effect together.
            for operand in range(starts[instruction], starts[instruction + 1] if discards else 0):
                if registers[operand] >= 0 and roles[operand] & (DEF | UNDEF) == DEF | UNDEF:
                    overwritten[entries[operand]], defined[entries[operand]] = -1, 0
            for operand in range(starts[instruction], starts[instruction + 1]):
                if roles[operand] & DEF and registers[operand] >= 0:
                    overwritten[entries[operand]] |= function.lanes[operand]
                    defined[entries[operand]] |= function.lanes[operand]


@final
class _Dataflow:
    """Solves one register at a time, visiting only the blocks where it may be live."""

    def __init__(self, function: Function, summaries: _Summaries) -> None:
        blocks = len(function.blocks)
        sources, targets = vec[i64](), vec[i64]()
        for index, block in enumerate(function.blocks):
            for successor in block.successors:
                sources, targets = append(sources, index), append(targets, successor)
        self._summaries = summaries
        self._successors = Buckets(blocks, sources, targets)
        self._predecessors = Buckets(blocks, targets, sources)
        self._may_begin = _may_begin(blocks, self._successors)
        self.border, self.register = vec[i64](), vec[i64]()
        self.above, self.below = vec[i64](), vec[i64]()
        self.crosses_blocks = filled(len(function.register_file), 0)
        self.has_gaps = False
        # By block, for the register being solved; all zero between registers. One more entry
        # stands for no block, both beyond the last and, as index -1, before the first.
        self._overwritten, self._written = filled(blocks, 0), filled(blocks, 0)
        self._live_in, self._live_out = filled(blocks + 1, 0), filled(blocks + 1, 0)
        self._seen_for = filled(blocks, -1)
        self._visited = filled(blocks, 0)
        self._visits: i64 = 0
        for register in range(len(function.register_file)):
            entry = summaries.latest[register]
            while entry >= 0 and summaries.exposed[entry] == 0:
                entry = summaries.previous[entry]
            if entry >= 0:
                self._solve(register)

    def _solve(self, register: RegisterId) -> None:
        summaries, live_in, live_out = self._summaries, self._live_in, self._live_out
        overwritten, written, visited = self._overwritten, self._written, self._visited
        self._visits = 0
        entry = summaries.latest[register]
        while entry >= 0:
            block = visited[self._visits] = summaries.block[entry]
            self._visits += 1
            self._seen_for[block] = register
            overwritten[block], written[block] = (
                summaries.overwritten[entry],
                summaries.defined[entry],
            )
            live_in[block] = summaries.exposed[entry]
            entry = summaries.previous[entry]
        if self._spread_needs(register):
            self._keep_defined(register)
        crosses: i64 = 0
        for at in range(self._visits):
            block = visited[at]
            crosses |= live_out[block]
            if live_out[block] != live_in[block + 1]:
                self._add_change(block + 1, register)
            if live_in[block] and (block == 0 or self._seen_for[block - 1] != register):
                self._add_change(block, register)
        self.crosses_blocks[register] = crosses != 0
        for at in range(self._visits):
            block = visited[at]
            live_in[block] = live_out[block] = overwritten[block] = written[block] = 0

    def _spread_needs(self, register: RegisterId) -> bool:
        """Carries needed lanes up the edges.

        True if one may be needed where no def has reached it.
        """
        live_in, live_out, seen_for = self._live_in, self._live_out, self._seen_for
        start, items, overwritten = (
            self._predecessors.start,
            self._predecessors.items,
            self._overwritten,
        )
        pending, visited, visits = self._visited[: self._visits], self._visited, self._visits
        doubtful: LaneMask = 0
        while len(pending):
            pending, block = pop(pending)
            needed = live_in[block]
            doubtful |= needed & self._may_begin[block]
            for edge in range(start[block], start[block + 1]):
                earlier = items[edge]
                added = needed & ~live_out[earlier]
                if added == 0:
                    continue
                if seen_for[earlier] != register:
                    seen_for[earlier], visited[visits] = register, earlier
                    visits += 1
                live_out[earlier] |= added
                doubtful |= added & overwritten[earlier] & ~self._written[earlier]
                if added & ~overwritten[earlier] & ~live_in[earlier]:
                    live_in[earlier] |= added & ~overwritten[earlier]
                    pending = append(pending, earlier)
        self._visits = visits
        return doubtful != 0

    def _keep_defined(self, register: RegisterId) -> None:
        """Of the lanes that are needed, keeps those that a def may reach."""
        summaries, edges, visited = self._summaries, self._successors, self._visited[: self._visits]
        defined_in, pending = filled(len(self._written), 0), visited[:]
        while len(pending):
            pending, block = pop(pending)
            defined = defined_in[block] & ~self._overwritten[block] | self._written[block]
            for edge in range(edges.start[block], edges.start[block + 1]):
                later = edges.items[edge]
                if defined & self._live_in[later] & ~defined_in[later]:
                    defined_in[later] |= defined & self._live_in[later]
                    pending = append(pending, later)
        for block in visited:
            defined = defined_in[block] & ~self._overwritten[block] | self._written[block]
            if self._live_out[block] & ~defined:
                summaries.partly_undefined[register] = 1
            self._live_in[block] &= defined_in[block]
            self._live_out[block] &= defined
        entry = summaries.latest[register]
        while entry >= 0:
            summaries.gap[entry] = summaries.exposed[entry] & ~defined_in[summaries.block[entry]]
            if summaries.gap[entry]:
                summaries.partly_undefined[register] = 1
                self.has_gaps = True
            entry = summaries.previous[entry]

    def _add_change(self, border: i64, register: RegisterId) -> None:
        self.border, self.register = append(self.border, border), append(self.register, register)
        self.above = append(self.above, self._live_out[border - 1])
        self.below = append(self.below, self._live_in[border])


def _may_begin(blocks: i64, successors: Buckets) -> vec[i64]:
    """Where a lane may be undefined: all in the entry and in unreachable blocks, and else none."""
    begins = filled(blocks, -1)
    pending = counting(min(blocks, 1))
    while len(pending):
        pending, block = pop(pending)
        for edge in range(successors.start[block], successors.start[block + 1]):
            if successors.items[edge] != 0 and begins[successors.items[edge]]:
                begins[successors.items[edge]] = 0
                pending = append(pending, successors.items[edge])
    return begins
