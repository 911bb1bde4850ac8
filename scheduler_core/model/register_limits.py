"""Turns waves into register limits, and pressure into waves. All pressures are packed."""

from typing import final

from mypy_extensions import i64

from scheduler_core.analysis.pressure import agprs, pack, saturating_sub, sgprs, vgprs
from scheduler_core.model.objective import Cost, cost
from scheduler_core.results import Allocated
from scheduler_core.support.kinds import Pressure
from scheduler_core.target.limits import FunctionLimits


@final
class RegisterLimits:
    def __init__(self, limits: FunctionLimits) -> None:
        self.limits = limits
        self.budget = pack(limits.sgpr_budget, limits.arch_vgpr_budget, limits.agpr_budget)
        self._unified = limits.target.unified_file
        self._lanes: i64 = limits.target.wave_size
        self._waves: dict[int, int] = {}  # by pressure
        self._most: dict[int, tuple[int, int]] = {}  # by waves: vector and scalar registers

    def waves(self, pressure: Pressure) -> int:
        waves = self._waves.get(pressure)
        if waves is None:
            waves = self.limits.achieved(sgprs(pressure), vgprs(pressure), agprs(pressure))[0]
            self._waves[pressure] = waves
        return waves

    def allocated_waves(self, figures: Allocated) -> int:
        """The waves of allocated code. llc states them only for kernels; others go by registers."""
        return figures.waves or self.limits.waves_for(0, figures.vgpr or 0, figures.agpr or 0)

    def excess(self, pressure: Pressure) -> i64:
        """Vector registers over the budget. One of them holds a wave's worth of spilled SGPRs."""
        over = saturating_sub(pressure, self.budget)
        return vgprs(over) + agprs(over) + (sgprs(over) + self._lanes - 1) // self._lanes

    def spilled(self, pressure: Pressure) -> i64:
        """The registers of the excess that go to scratch, and not to free AGPRs."""
        free = agprs(saturating_sub(self.budget, pressure))
        return max(self.excess(pressure) - free, 0)

    def vector(self, pressure: Pressure) -> i64:
        """The count that decides how many waves the vector registers allow."""
        if self._unified:
            return vgprs(pressure) + agprs(pressure)
        return max(vgprs(pressure), agprs(pressure))

    def cost(self, pressure: Pressure) -> Cost:
        return cost(self.excess(pressure), self.waves(pressure))

    def rank(self, pressure: Pressure) -> tuple[Cost, int, int]:
        """Orders pressures, least first: by the objective, then by registers."""
        return self.cost(pressure), self.vector(pressure), min(sgprs(pressure), 255)

    def ceiling(self, waves: int, pressure: Pressure) -> Pressure:
        """The most that allows `waves`. In a unified file, `pressure` keeps its AGPRs."""
        limits = self.limits
        if waves not in self._most:
            self._most[waves] = limits.max_vgprs(waves), max(limits.max_sgprs(waves), 0)
        total: i64 = self._most[waves][0]
        reserved = min(agprs(pressure), total - 4) if self._unified else total
        shared = (total - reserved) // 4 * 4 if self._unified and reserved else total
        return pack(self._most[waves][1], min(shared, limits.arch_vgpr_budget), reserved)

    def fewer_waves(self, waves: int) -> int:
        """The next step down that frees enough registers to matter; 0 if there is none."""
        fewer = min(waves - 1, 4 * waves // 5)
        frees = fewer >= 1 and self.limits.max_vgprs(fewer) > self.limits.max_vgprs(waves)
        return fewer if frees else 0

    def aim(self, waves: int, pressure: Pressure) -> Pressure:
        """The ceiling, less what allocation tends to add: gaps between tuples, and clauses."""
        ceiling = self.ceiling(waves, pressure)
        return saturating_sub(ceiling, pack(6, 3 + vgprs(ceiling) // 10, 0))
