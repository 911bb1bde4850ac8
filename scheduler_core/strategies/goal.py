"""Turns waves into register limits, and pressure into waves. All pressures are packed."""

from typing import final

from mypy_extensions import i64

from scheduler_core.pressure.packed import above, agprs, pack, sgprs, vgprs
from scheduler_core.target.limits import FunctionLimits


@final
class Goal:
    def __init__(self, limits: FunctionLimits) -> None:
        self.limits = limits
        self.budget = pack(limits.sgpr_budget, limits.arch_vgpr_budget, limits.agpr_budget)
        self._unified = limits.target.unified_file

    def waves(self, pressure: i64) -> int:
        return self.limits.achieved(sgprs(pressure), vgprs(pressure), agprs(pressure))[0]

    def excess(self, pressure: i64) -> i64:
        """Vector registers over the budget. One of them holds a wave's worth of spilled SGPRs."""
        over = above(pressure, self.budget)
        lanes: i64 = self.limits.target.wave_size
        return vgprs(over) + agprs(over) + (sgprs(over) + lanes - 1) // lanes

    def vector(self, pressure: i64) -> i64:
        """The count that decides how many waves the vector registers allow."""
        if self._unified:
            return vgprs(pressure) + agprs(pressure)
        return max(vgprs(pressure), agprs(pressure))

    def rank(self, pressure: i64) -> i64:
        """Orders pressures, least first: by spills, then waves, then registers."""
        lost: i64 = self.limits.cap - self.waves(pressure)
        return ((self.excess(pressure) * 32 + lost) * 4096 + self.vector(pressure)) * 256 + min(
            sgprs(pressure), 255
        )

    def ceiling(self, waves: int, pressure: i64) -> i64:
        """The most that allows `waves`. In a unified file, `pressure` keeps its AGPRs."""
        limits = self.limits
        total: i64 = limits.max_vgprs(waves)
        reserved = min(agprs(pressure), total - 4) if self._unified else total
        shared = (total - reserved) // 4 * 4 if self._unified and reserved else total
        scalar: i64 = max(limits.max_sgprs(waves), 0)
        return pack(scalar, min(shared, limits.arch_vgpr_budget), reserved)

    def aim(self, waves: int, pressure: i64) -> i64:
        """The ceiling, less what allocation tends to add: gaps between tuples, and clauses."""
        ceiling = self.ceiling(waves, pressure)
        return above(ceiling, pack(6, 3 + vgprs(ceiling) // 10, 0))
