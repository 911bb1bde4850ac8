"""How to choose among ready nodes, as GCNSchedStrategy does. Only the graph decides legality."""

from typing import Final, final

from mypy_extensions import i64

# The criteria. For each, less is better, and ties go to the node that is next in the base order.
EXCESS: Final = "excess"  # registers over the limit after placing it
GROWS: Final = "grows"  # whether it raises pressure
GROWTH: Final = "growth"  # by how much it does
STALL: Final = "stall"  # cycles until it can issue
CLUSTER: Final = "cluster"  # whether it breaks the cluster just begun
DEADLINE: Final = "deadline"  # when it must issue so that the base order runs without stalls
PATH: Final = "path"  # how far it is off the critical path
AGE: Final = "age"  # how long ago it became ready

MOST_EXCESS: Final = 1023
MOST_GROWTH: Final = 255
MOST_STALL: Final = 1023
_RANGES: Final = {
    EXCESS: MOST_EXCESS,
    GROWS: 1,
    GROWTH: MOST_GROWTH,
    STALL: MOST_STALL,
    CLUSTER: 1,
}
_URGENCIES: Final = (DEADLINE, PATH, AGE)  # fixed once a node is ready


@final
class Policy:
    """How a pass picks its next node.

    Criteria in order of importance. An urgency comes last, and the rest add up to a penalty. A
    `guarded` policy takes a node ahead of its turn only if the rest of the base order still fits
    the limit afterwards, so it never ends up with more pressure than the limit or the base.
    """

    def __init__(
        self, criteria: tuple[str, ...], *, bottom_up: bool, guarded: bool = False
    ) -> None:
        weights: dict[str, int] = {}
        weight = 1
        urgency = criteria[-1] if criteria[-1] in _URGENCIES else ""
        for criterion in reversed(criteria[:-1] if urgency else criteria):
            weights[criterion] = weight
            weight *= _RANGES[criterion] + 1
        self.bottom_up = bottom_up
        self.guarded = guarded
        self.excess: i64 = weights.get(EXCESS, 0)
        self.grows: i64 = weights.get(GROWS, 0)
        self.growth: i64 = weights.get(GROWTH, 0)
        self.stall: i64 = weights.get(STALL, 0)
        self.cluster: i64 = weights.get(CLUSTER, 0)
        self.by_deadline = urgency == DEADLINE
        self.by_path = urgency == PATH
        self.by_age = urgency == AGE
        assert len(weights.keys() & {EXCESS, GROWS, GROWTH}) <= 1, "one measure of pressure"
        self.weighs_pressure = self.excess + self.grows + self.growth > 0


# Runs first, so that registers go to the loads that need them before any go to filling stalls.
MEET_DEADLINES: Final = Policy((DEADLINE,), bottom_up=False, guarded=True)
FILL_STALLS: Final = Policy((STALL, CLUSTER, DEADLINE), bottom_up=False, guarded=True)
FILL_STALLS_UP: Final = Policy((STALL, CLUSTER, DEADLINE), bottom_up=True, guarded=True)
CRITICAL_PATH: Final = Policy((STALL, PATH), bottom_up=False, guarded=True)
CRITICAL_PATH_UP: Final = Policy((STALL, PATH), bottom_up=True, guarded=True)
# Each takes at once whatever costs no register, and so never raises the base order's peak.
SINK_FREE: Final = Policy((GROWS,), bottom_up=True, guarded=True)
HOIST_FREE: Final = Policy((GROWS,), bottom_up=False, guarded=True)
# These ignore the base order but for ties. Each wins on some shape of graph, by up to sevenfold,
# and they stand in the order in which they add most to those before them.
LOW_PRESSURE: Final = (
    Policy((GROWS, PATH), bottom_up=True),  # level by level: many short chains over shared inputs
    Policy((EXCESS, AGE), bottom_up=True),  # tree by tree, from the results
    Policy((AGE,), bottom_up=False),  # consumers as soon as they can run
    Policy((PATH,), bottom_up=False),
    Policy((GROWTH, AGE), bottom_up=False),
    Policy((GROWTH, AGE), bottom_up=True),
)
