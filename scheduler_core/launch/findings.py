"""Finds the known ways to waste time in a kernel that has run, and what each one costs.

The cost of a kind is the time that the launch would save if its instructions had their cure.
"""

from typing import Final, final

from scheduler_core.causes import BEYOND_THE_MODEL, finding_cure, finding_summary
from scheduler_core.execution.code import RETRIES, swaps
from scheduler_core.execution.sample import Sample
from scheduler_core.execution.steps import ATOMIC, SCALAR_ACCESS
from scheduler_core.launch.caches import Demand
from scheduler_core.launch.prices import Price, Pricing
from scheduler_core.launch.stalls import Stalls
from scheduler_core.launch.synchronisation import WRITES_BACK
from scheduler_core.launch.timing import LaunchTimer
from scheduler_core.model.costs import COMPUTE, LDS, VALU, Cost, CostTable
from scheduler_core.results import CallChain, Finding, FindingKind

_LEAST_SHARE: Final = 0.01
_MOST_OF_A_KIND: Final = 4
_HOT_TRIPS: Final = 2
_MANY_PASSES: Final = 1.9  # times those that an access to LDS needs
_MANY_LINES: Final = 4.0  # times those that its bytes would fill
_WIDEST: Final = 16  # bytes for each lane
_MOST_WAVES: Final = 0.5  # a fence that one wave runs for its group is as it should be
_MANY_LANES: Final = 4.0  # of one wave, that run an atomic
# A compiler leaves a few conflicts among the banks of VGPRs, which its user can do nothing about.
_LEAST_SHARES: Final = {"register-banks": 0.1}
_NAME_THE_WORST: Final = ("bank-conflict", "scattered-access")  # The others name the costliest.
_COUNTED_BY_LOOPS: Final = ("cas-loop", "instruction-cache")


@final
class _Site:
    """One instruction with a fault. `degree` is how bad, in a unit that its kind has."""

    def __init__(self, position: int, block: int, cured: Price, degree: float = 0.0) -> None:
        self.position = position
        self.block = block
        self.cured = cured
        self.degree = degree
        self.loop = -1  # the header of the loop that it is reported with
        self.weight = 0.0  # the clocks that its cure takes from it


@final
class Inspection:
    def __init__(
        self, sample: Sample, demands: dict[int, Demand], pricing: Pricing, table: CostTable
    ) -> None:
        self._sample = sample
        self._assembly = sample.code.assembly
        self._demands = demands
        self._contention = pricing.contention
        self._fences = set(pricing.fences)
        self._usual = pricing.usual
        self._prices = pricing.prices(pricing.usual)
        self._line_bytes = table.hardware.line_bytes
        self._by_region: dict[int, tuple[float, float]] = {}  # the bytes wanted, and those fetched
        for each in demands.values():
            wanted, fetched = self._by_region.get(each.region, (0.0, 0.0))
            fetched += each.new_lines * self._line_bytes
            self._by_region[each.region] = wanted + each.new_bytes, fetched
        self._sites: dict[FindingKind, list[_Site]] = {}
        loops = sample.code.loops
        trips = dict(zip(sample.code.nest.headers, sample.trips(), strict=True))
        self._swapping = {
            loops.header[index]
            for index, block in enumerate(sample.code.blocks)
            # A longer loop has other work, and a swap is just one of its steps.
            if sample.counts[index] and 0 < trips.get(loops.header[index], 0) <= RETRIES
            for at in range(block.first, block.end)
            if self._cost(at).kind != COMPUTE and swaps(self._assembly.line(at))
        }
        for index, block in enumerate(sample.code.blocks):
            is_hot = loops.header[index] in trips and sample.counts[index] >= _HOT_TRIPS
            for position in range(block.first, block.end if sample.counts[index] else 0):
                self._inspect(position, index, is_hot)
                self._inspect_stalls(position, index, pricing.stalls)

    def findings(self, timer: LaunchTimer, seconds: float) -> tuple[Finding, ...]:
        found: list[Finding] = []
        for kind, sites in self._sites.items():
            cured = self._prices | {site.position: site.cured for site in sites}
            share = max(1 - timer.outcome(cured, self._usual).seconds / seconds, 0.0)
            whole = sum([site.weight for site in sites]) or 1.0
            of_kind = [
                self._finding(kind, group, share * sum([site.weight for site in group]) / whole)
                for group in self._by_loop(kind, sites)
            ]
            of_kind.sort(key=lambda each: -each.share)
            if share >= _LEAST_SHARES.get(kind, _LEAST_SHARE) or kind in BEYOND_THE_MODEL:
                others = [each for each in of_kind[1:_MOST_OF_A_KIND] if each.share >= _LEAST_SHARE]
                found += [of_kind[0], *others]
        return tuple(sorted(found, key=lambda each: -each.share))

    def _cost(self, position: int) -> Cost:
        return self._assembly.program.costs[position]

    def _inspect(self, position: int, block: int, is_hot: bool) -> None:
        cost, demand = self._cost(position), self._demands.get(position)
        if self._sample.code.loops.header[block] in self._swapping:
            self._inspect_swap(position, block)
        elif position in self._fences:
            if self._sample.counts[block] > _MOST_WAVES:
                writes = WRITES_BACK.match(self._assembly.line(position)) is not None
                self._add("wide-fence", _Site(position, block, _free(cost), float(writes)))
        elif demand is not None:
            self._inspect_access(position, block, demand, is_hot)
        elif cost.unit == LDS:
            conflicts = self._sample.executor.memory.conflicts
            if conflicts.slowdown(position) >= _MANY_PASSES:
                ways = float(conflicts.ways[position])
                self._add("bank-conflict", _Site(position, block, Price(cost), ways))
        elif is_hot and cost.unit == VALU and self._assembly.line(position).startswith("v_accvgpr"):
            self._add("agpr-copies", _Site(position, block, _free(cost)))

    def _inspect_stalls(self, position: int, block: int, stalls: Stalls) -> None:
        if position in stalls.of_banks:
            cured = Price(stalls.cost(position, banks=False))
            self._add("register-banks", _Site(position, block, cured))
        if (fetch := stalls.of_fetches.get(position)) is not None:
            cured = Price(stalls.cost(position, fetches=False))
            site = _Site(position, block, cured, fetch.loop_bytes / 1024)
            self._add("instruction-cache", site)
            site.loop = fetch.loop

    def _inspect_atomic(self, position: int, block: int, demand: Demand) -> None:
        """The cure leaves one lane for each address, or for each wave if addresses are data."""
        price, lanes = self._prices[position], demand.lanes / demand.runs
        if demand.is_guessed:
            if lanes >= _MANY_LANES:
                self._add("atomic-on-data", _Site(position, block, price.scaled(1 / lanes)))
            return
        sharing, in_line = self._contention.sharing(demand), self._contention.lanes_in_line(demand)
        if sharing >= _MANY_LANES:
            self._add(
                "contended-atomic", _Site(position, block, price.scaled(1 / sharing), in_line)
            )

    def _inspect_swap(self, position: int, block: int) -> None:
        """The cure leaves one atomic for all the trips, and nothing waits for that."""
        price = self._prices.get(position) or Price(self._cost(position))
        is_swap = swaps(self._assembly.line(position))
        cured = price.scaled(1 / RETRIES, 0.0) if is_swap else _free(price.cost)
        self._add("cas-loop", _Site(position, block, cured))

    def _inspect_access(self, position: int, block: int, demand: Demand, is_hot: bool) -> None:
        price, step = self._prices[position], demand.step
        if demand.is_packet:
            self._add("dispatch-packet", _Site(position, block, price.scaled(1.0, 0.0)))
        elif demand.is_scratch:
            self._add("scratch-access", _Site(position, block, _free(price.cost), float(is_hot)))
        elif step.code == ATOMIC:
            self._inspect_atomic(position, block, demand)
        elif not (demand.is_guessed or step.action == SCALAR_ACCESS):
            needed = max(demand.places * float(step.size) / self._line_bytes, demand.runs)
            if demand.lines >= _MANY_LINES * needed:
                # The rest of each line may serve other accesses, so memory is spared nothing sure.
                cured = Price(price.scaled(needed / demand.lines).cost, 0.0, price.memory)
                left = max(needed / demand.lines, self._used_share(demand))
                cured.second_level = price.second_level * left
                self._add(
                    "scattered-access", _Site(position, block, cured, demand.lines / demand.runs)
                )
            elif step.size < 4 and demand.places > demand.lanes / 2 and not demand.loose_quads:
                fewer = float(step.size) / _WIDEST
                filled = min(demand.moved_bytes / (demand.lines * self._line_bytes), 1.0)
                cured = Price(
                    price.scaled(fewer, fewer).cost, price.second_level * filled, price.memory
                )
                self._add("narrow-access", _Site(position, block, cured, float(step.size)))

    def _used_share(self, demand: Demand) -> float:
        """Of what an access takes from the second level, the bytes that some access wants."""
        wanted, fetched = self._by_region[demand.region]
        missed = demand.new_lines + demand.losses.first_level
        return min(wanted / fetched, 1.0) * demand.new_lines / missed if fetched and missed else 0.0

    def _add(self, kind: FindingKind, site: _Site) -> None:
        price = self._prices.get(site.position) or Price(self._cost(site.position))
        runs = self._sample.counts[site.block]
        site.weight = max(_clocks(price, runs) - _clocks(site.cured, runs), runs)
        site.loop = self._sample.code.loops.header[site.block]
        self._sites.setdefault(kind, []).append(site)

    def _by_loop(self, kind: FindingKind, sites: list[_Site]) -> list[list[_Site]]:
        if kind == "cas-loop":  # each is a loop of its own
            return [sites]
        groups: dict[int, list[_Site]] = {}
        for site in sites:
            groups.setdefault(site.loop, []).append(site)
        return list(groups.values())

    def _finding(self, kind: FindingKind, sites: list[_Site], share: float) -> Finding:
        assembly = self._assembly
        sites = sorted(sites, key=lambda site: -site.weight)
        count = len({site.loop for site in sites}) if kind in _COUNTED_BY_LOOPS else len(sites)
        header = sites[0].loop
        degree = max([site.degree for site in (sites if kind in _NAME_THE_WORST else sites[:1])])
        by_line: dict[CallChain, float] = {}
        for site in sites:
            if line := assembly.chain(site.position)[:1]:
                by_line[line] = by_line.get(line, 0.0) + site.weight
        heaviest = max(by_line, key=by_line.__getitem__) if by_line else ()
        chains = [assembly.chain(site.position) for site in sites]
        chain = next(each for each in chains if each[:1] == heaviest)
        return Finding(
            kind=kind,
            count=count,
            share=round(share, 3),
            loop=assembly.block_name(header) or None if header >= 0 else None,
            file=chain[0].file if chain else None,
            line=chain[0].line if chain else None,
            calls=chain[1:],
            summary=finding_summary(kind, count, degree),
            cure=finding_cure(kind, is_tritons=False),
        )


def _free(cost: Cost) -> Price:
    """The price of an instruction that is gone. An access keeps its place in the wait counter."""
    return Price(Cost(cost.kind, 0, cost.unit, 0, 0))


def _clocks(price: Price, runs: float) -> float:
    cost = price.cost
    return runs * float(cost.issue + cost.busy + cost.latency) + price.second_level + price.memory
