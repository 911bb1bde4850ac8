"""Places in a grid of work-groups."""

from math import prod
from typing import Final

from scheduler_core.target.module_target import Shape

FIRST_GROUP: Final[Shape] = 0, 0, 0
# How many groups are looked at. A recording has the memory that the first few need, and no more.
FEW_PROBES: Final = 16
MANY_PROBES: Final = 256
# Multiples of these, less their whole parts, spread evenly and keep clear of any period in a grid.
_IRRATIONAL_STEPS: Final = (0.6180339887, 0.7548776662, 0.5698402910)


def middle_of(grid: Shape) -> Shape:
    return (grid[0] - 1) // 2, (grid[1] - 1) // 2, (grid[2] - 1) // 2


def is_inside(group: Shape, box: Shape) -> bool:
    return group[0] < box[0] and group[1] < box[1] and group[2] < box[2]


def moved(group: Shape, axis: int, by: int) -> Shape:
    return group[0] + by * (axis == 0), group[1] + by * (axis == 1), group[2] + by * (axis == 2)


def spread(box: Shape, count: int) -> list[Shape]:
    """Groups from all over a box. Each has its mirror image, so a steady slope averages out."""
    width, height, depth = box
    if prod(box) <= count:
        return [(x, y, z) for z in range(depth) for y in range(height) for x in range(width)]
    groups: list[Shape] = []
    for number in range(count // 2):
        x, y, z = [
            int((0.25 + number * step) % 1 * size)
            for step, size in zip(_IRRATIONAL_STEPS, box, strict=True)
        ]
        groups += [(x, y, z), (width - 1 - x, height - 1 - y, depth - 1 - z)]
    return list(dict.fromkeys(groups))
