"""Chooses the values to compute again so that pressure falls at one instruction.

Dropping a value is free of registers if its inputs stay live there anyway. Otherwise the inputs
must now be kept, which pays when several values share them, as addresses share a base.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.analysis.liveness import live_lanes
from scheduler_core.dag.function_analysis import FunctionAnalysis
from scheduler_core.mir.function import DEF
from scheduler_core.sched.remat.analysis import RematAnalysis
from scheduler_core.target.registers import AGPR, SGPR

_LONGEST_CHAIN: Final = 6  # instructions
NEARBY: Final = 48  # uses within this many instructions share one copy


@final
class RematSelection:
    """Chooses the values to drop at a peak of pressure, and to compute again later.

    `kept` registers stay live at the instruction; all other inputs are computed again. With
    `moves_only`, a def only moves down to its uses, and the function gains no instruction.
    """

    def __init__(
        self, analysis: FunctionAnalysis, remat: RematAnalysis, hot: i64, moves_only: bool
    ) -> None:
        self.hot = hot
        self.moves_only = moves_only
        block = remat.dominators.block_of[hot]
        self.kept = set(live_lanes(analysis.function, analysis.liveness, hot, block))
        self.dropped: list[int] = []
        self.saved = 0
        self.cost = 0  # added instructions, weighted by frequency
        self._remat = remat
        self._loops = analysis.loops
        self._function = analysis.function
        self._candidates = [
            register for register in sorted(self.kept) if self._is_candidate(register)
        ]
        if moves_only:  # an input of a def that moves must itself stay where it is
            inputs = {each for other in self._candidates for each in remat.inputs(other) or []}
            self._candidates = [other for other in self._candidates if other not in inputs]

    def drop_until(self, wanted: int, most_cost: int) -> None:
        """Drops the cheapest values until `wanted` VGPRs are saved or the next costs too much."""
        while self.saved < wanted:
            offers = self._offers()
            if not offers:
                return
            for _, needed, members in offers:
                if self.saved >= wanted:
                    return
                if not self.kept.issuperset(members):
                    continue  # a cheaper offer has taken one of them
                cost = sum([self._price(register, needed) for register in members])
                if self.cost + cost > most_cost:
                    return
                self._accept(needed, members, cost)
                if needed:
                    break  # the newly kept registers change the other offers

    def _accept(self, needed: tuple[int, ...], members: list[int], cost: int) -> None:
        self.kept.update(needed)
        self.kept.difference_update(members)
        self.dropped.extend(members)
        self.saved += self._weight(members) - self._weight(list(needed))
        self.cost += cost
        self._candidates = [other for other in self._candidates if other not in members]

    def _offers(self) -> list[tuple[float, tuple[int, ...], list[int]]]:
        """The ways to save: the cost per register, the inputs to keep, and what to drop."""
        groups: dict[tuple[int, ...], list[int]] = {}
        offers: list[tuple[float, tuple[int, ...], list[int]]] = []
        for register in self._candidates:
            for needed in self._frontiers(register):
                if self._weight(list(needed)) == 0:
                    offers.append(self._offer(needed, [register]))
                    break
                groups.setdefault(needed, []).append(register)
        for needed, members in groups.items():
            if self._weight(members) > self._weight(list(needed)):
                offers.append(self._offer(needed, members))
        return sorted(offers)

    def _offer(
        self, needed: tuple[int, ...], members: list[int]
    ) -> tuple[float, tuple[int, ...], list[int]]:
        cost = sum([self._price(register, needed) for register in members])
        return cost / (self._weight(members) - self._weight(list(needed))), needed, members

    def _frontiers(self, register: int) -> list[tuple[int, ...]]:
        """The sets of inputs that would have to be kept, going back one step at a time."""
        frontiers: list[tuple[int, ...]] = []
        frontier = {register}
        for _ in range(1 if self.moves_only else _LONGEST_CHAIN):
            expandable = [other for other in frontier if self._remat.inputs(other) is not None]
            if not expandable:
                break
            latest = max(expandable, key=self._remat.first_def)
            frontier.remove(latest)
            frontier.update(
                [other for other in self._remat.inputs(latest) or [] if other not in self.kept]
            )
            # A dropped value must not come back as an input to keep.
            if frontier.isdisjoint(self.dropped):
                frontiers.append(tuple(sorted(frontier)))
        return frontiers

    def _price(self, register: int, needed: tuple[int, ...]) -> int:
        remat = self._remat
        length = 0
        pending, seen = [register], {register}
        while pending:
            current = pending.pop()
            length += remat.defs.count(current)
            for other in remat.inputs(current) or []:
                if other not in seen and other not in self.kept and other not in needed:
                    seen.add(other)
                    pending.append(other)
        block_of = remat.dominators.block_of
        sites = copy_sites(remat, register, self.hot)
        return length * sum([self._loops.frequency(block_of[uses[0]]) for uses in sites])

    def _weight(self, registers: list[int]) -> int:
        classes = self._function.register_classes
        return sum([int(classes[each].size) for each in registers if classes[each].file != SGPR])

    def _is_candidate(self, register: int) -> bool:
        remat = self._remat
        if self._function.register_file[register] in (SGPR, AGPR):
            return False
        if remat.inputs(register) is None or not remat.can_serve_all_uses(register):
            return False
        # A copy that serves uses on both sides of the hot instruction is live there still.
        sites = copy_sites(remat, register, self.hot)
        if self.moves_only and not self._can_move(register, sites):
            return False
        return len(sites) > 0 and not any(uses[0] <= self.hot <= uses[-1] for uses in sites)

    def _can_move(self, register: int, sites: list[list[int]]) -> bool:
        """One def, with no other result, whose uses are all together and whose inputs stay."""
        remat, function = self._remat, self._function
        if len(sites) != 1 or len(sites[0]) != remat.uses.count(register):
            return False
        instruction = remat.first_def(register)
        results = sum([function.role[operand] & DEF for operand in function.operands(instruction)])
        return remat.defs.count(register) == 1 and results == 1


def copy_sites(remat: RematAnalysis, register: int, hot: i64) -> list[list[int]]:
    """The uses that each new copy would serve. Those right after the def keep the original."""
    block_of, boundaries = remat.dominators.block_of, remat.boundaries_above
    previous = remat.defs.items[remat.defs.start[register + 1] - 1]
    sites: list[list[int]] = []
    for use in remat.uses.of(register):
        close = block_of[use] == block_of[previous] and use - previous <= NEARBY
        # A copy is written only for the threads active where it stands, and EXEC may change.
        parted = len(sites) > 0 and boundaries[use] != boundaries[previous]
        if not close or parted or previous < hot < use:
            sites.append([])
        if sites:
            sites[-1].append(int(use))
        previous = use
    return sites
