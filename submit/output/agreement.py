"""How well the model agrees with a trace, so that a user sees how far to trust it."""

from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from scheduler_core.results import Row
from scheduler_core.versions import Versions


class Point(NamedTuple):
    name: str
    modelled: float  # seconds, both for the launch with most of the measured time
    measured: float


class Agreement(NamedTuple):
    points: list[Point]

    def sentence(self) -> str:
        ratios = [each.modelled / each.measured for each in self.points]
        near = sum(0.5 <= ratio <= 2 for ratio in ratios)
        return (
            f"Modelled launches take {median(ratios):.2g} times the measured time, in the median; "
            f"{near:,} of {len(ratios):,} are within a factor of 2."
        )


def agreement_of(rows: Iterable[Row]) -> Agreement | None:
    """Only where the model has had the trace's grid."""
    points = {}
    for row in rows:
        if row.measured and (launch := Versions(row).shipping.figures.launch):
            first = row.measured.shapes[0]
            if first.grid == launch.grid:
                points[row.name] = Point(row.name, launch.seconds, first.nanoseconds / 1e9)
    return Agreement(list(points.values())) if points else None
