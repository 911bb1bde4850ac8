"""Whether a function is memory bound, and whether a kernel would gain from fewer waves.

Each function's costs are summed once, callees first, with no fixed point over recursion. Nothing
here reads the hint attributes of the module: LLVM has already written its answers there.
"""

from typing import Final, final

from scheduler_core.analysis.hints.attributes import MEMORY_BOUND, WAVE_LIMITER, given_hints
from scheduler_core.analysis.hints.costs import OwnCosts
from scheduler_core.ir.analysis.call_order import CallOrder
from scheduler_core.ir.analysis.symbols import SymbolGraph
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.module import IrModule
from scheduler_core.options import HintThresholds
from scheduler_core.results import HintCosts, Hints
from scheduler_core.target.limits import DEFAULT_TRIPLE, function_subtarget

# LLVM sums in 32 bits, and deep shared call graphs do overflow them.
_WRAP: Final = 0xFFFF_FFFF


@final
class HintAnalysis:
    """Works out each function's hints as LLVM would.

    `user_hints` has the hint attributes that each function carried before lowering.
    """

    def __init__(
        self,
        module: IrModule,
        mcpu: str,
        thresholds: HintThresholds,
        user_hints: dict[str, dict[str, str]],
    ) -> None:
        self._module = module
        self._mcpu = mcpu
        self._thresholds = thresholds
        self._user_hints = user_hints
        self._ranks: dict[str, int] = {}
        self._costs: dict[str, HintCosts] = {}

    def hints(self, name: str) -> Hints:
        """The function's hints.

        Without a body in the IR, it has only those that the user gave it.
        """
        given = given_hints(self._user_hints.get(name, {}))
        function = self._module.function(name)
        if function is None or not function.is_defined or self._is_settled(name):
            return given
        if name not in self._costs:
            self._analyse(function)
        costs = self._costs[name]
        return Hints(
            memory_bound=given.memory_bound or self._is_memory_bound(costs),
            wave_limiter=given.wave_limiter or (function.is_entry and self._needs_limit(costs)),
            costs=costs,
        )

    def _is_settled(self, name: str) -> bool:
        """Whether the user gave both hints. Such a function adds nothing to its callers."""
        attributes = self._user_hints.get(name, {})
        return MEMORY_BOUND in attributes and WAVE_LIMITER in attributes

    def _analyse(self, root: IrFunction) -> None:
        own = self._own_costs_from(root)
        names = list(own)
        if not self._ranks and own[root.name].callees:
            self._ranks = self._analysis_order()
        names.sort(key=self._rank)
        for name in names:
            settled = self._is_settled(name)
            self._costs[name] = HintCosts() if settled else self._with_callees(own[name])

    def _analysis_order(self) -> dict[str, int]:
        """Each function's place in LLVM's order of analysis.

        LLVM's call graph does not look through aliases.
        """
        symbols = SymbolGraph(self._module.index).symbols
        order = CallOrder(symbols, [symbol.unaliased_callees for symbol in symbols])
        names = [symbols[number].name for cycle in order.cycles for number in reversed(cycle)]
        return {name: rank for rank, name in enumerate(names)}

    def _rank(self, name: str) -> int:
        return self._ranks.get(name, 0)

    def _own_costs_from(self, root: IrFunction) -> dict[str, OwnCosts]:
        """The costs of each function that `root` reaches and that has no sums yet."""
        found: dict[str, OwnCosts] = {}
        pending = [root.name]
        while pending:
            function = self._module.function(pending.pop())
            if function is None or function.name in found or function.name in self._costs:
                continue
            triple = self._module.triple or DEFAULT_TRIPLE
            target = function_subtarget(self._mcpu, function.attributes, triple)
            own = OwnCosts(self._module, function, target, self._thresholds.large_stride_bytes)
            found[function.name] = own
            pending.extend(own.callees)
        return found

    def _with_callees(self, own: OwnCosts) -> HintCosts:
        instructions = own.instructions
        memory = own.memory
        indirect = own.indirect
        large_stride = own.large_stride
        for name in own.callees:
            callee = self._costs.get(name)
            if callee is not None:
                instructions += callee.instructions
                memory += callee.memory
                indirect += callee.indirect
                large_stride += callee.large_stride
        return HintCosts(
            instructions=instructions & _WRAP,
            memory=memory & _WRAP,
            indirect=indirect & _WRAP,
            large_stride=large_stride & _WRAP,
            dense_block=own.dense_block,
        )

    def _is_memory_bound(self, costs: HintCosts) -> bool:
        return costs.dense_block or memory_percent(costs) > self._thresholds.memory_bound_percent

    def _needs_limit(self, costs: HintCosts) -> bool:
        return weighted_percent(costs, self._thresholds) > self._thresholds.wave_limiter_percent


def memory_percent(costs: HintCosts) -> int:
    """What the memory-bound threshold is compared with."""
    return _percent(costs.memory, costs.instructions)


def weighted_percent(costs: HintCosts, thresholds: HintThresholds) -> int:
    """What the wave-limiter threshold is compared with."""
    weighted = (
        costs.memory
        + costs.indirect * thresholds.indirect_access_weight
        + costs.large_stride * thresholds.large_stride_weight
    )
    return _percent(weighted, costs.instructions)


def _percent(part: int, whole: int) -> int:
    return (part * 100 & _WRAP) // max(whole, 1)
