"""What a strategy or a search counts as a better schedule."""

from math import log
from typing import Final, final

from scheduler_core.sched.schedule import FunctionSchedule

# Spilled registers, and then a logarithm in which 0.01 is about 1%. Less is better.
Score = tuple[int, float]


@final
class Objective:
    """Modelled time, or else the fewest spills and then cycles, with a wave worth a share of those.

    `reason` is what the occupancy record says where this objective gives up waves.
    """

    def __init__(self, reason: str, wave_worth: float = 0.0) -> None:
        self.reason = reason
        self.wave_worth = wave_worth
        self.is_time = wave_worth == 0
        self.trades_waves = wave_worth < 1

    def score(self, schedule: FunctionSchedule, waves: int, spills: int) -> Score:
        if self.is_time:  # spills take time, and count in that
            return 0, schedule.usages().weighted_log_time(waves)
        return spills, log(1 + schedule.weighted_cycles()) - self.wave_worth * waves

    def estimate(self, schedule: FunctionSchedule, waves: int) -> Score:
        """The score with the spills that pressure foretells."""
        return self.score(schedule, waves, schedule.reg_limits.excess(schedule.peak()))


_SHORTER: Final = "more registers make the schedule shorter"
TIME: Final = Objective("more waves would cost more modelled time than they give")
OCCUPANCY: Final = Objective("the most waves that the search reached", wave_worth=100.0)
LATENCY: Final = Objective(_SHORTER, wave_worth=0.01)
ILP: Final = Objective(_SHORTER, wave_worth=0.05)
OBJECTIVES: Final = {"time": TIME, "occupancy": OCCUPANCY, "latency": LATENCY}
