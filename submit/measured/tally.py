"""Sums up launches as they are read, in memory that does not grow with their number."""

from bisect import bisect
from collections import Counter
from itertools import accumulate
from math import ceil, frexp, inf, ldexp, prod
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.results import Measured, MeasuredLaunches
from scheduler_core.target.module_target import Shape

# The size of a work-group, the grid in work-groups, and the bytes of LDS.
LaunchShape = tuple[Shape | None, Shape | None, int | None]
NO_SHAPE: Final[LaunchShape] = (None, None, None)

_MOST_EXACT: Final = 512  # distinct times of one shape; after that they are rounded
_BITS: Final = 10  # so a rounded one is within 0.1%
_MOST_SHAPES: Final = 256  # of one kernel; launches with further shapes count together
_SHAPES_KEPT: Final = 16
_MOST_KERNELS: Final = 200_000


class Times:
    """How often each time has occurred."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._is_rounded = False

    def add(self, nanoseconds: float) -> None:
        if not 0 <= nanoseconds < inf:
            raise ValueError(f"a launch takes {nanoseconds:g} ns")
        self._counts[_rounded(nanoseconds) if self._is_rounded else nanoseconds] += 1
        if len(self._counts) > _MOST_EXACT and not self._is_rounded:
            exact, self._counts, self._is_rounded = self._counts, Counter(), True
            for time, count in exact.items():
                self._counts[_rounded(time)] += count

    def summary(self, shape: LaunchShape) -> MeasuredLaunches:
        times = sorted(self._counts)
        ends = list(accumulate(self._counts[each] for each in times))

        def quantile(share: float) -> float:
            at = share * (ends[-1] - 1)
            below, above = (times[bisect(ends, each)] for each in (int(at), ceil(at)))
            return below + (above - below) * (at - int(at))

        median = quantile(0.5)
        return MeasuredLaunches(
            workgroup_size=shape[0],
            grid=shape[1],
            lds_bytes=shape[2],
            launches=ends[-1],
            nanoseconds=median,
            spread=round((quantile(0.75) - quantile(0.25)) / median, 4) if median else 0,
        )


class Tally:
    def __init__(self) -> None:
        self.gpus: set[str] = set()  # each is a name, or the start of one
        self._kernels: dict[str, dict[LaunchShape, Times]] = {}

    def times(self, name: str, shape: LaunchShape) -> Times:
        name = name.strip().removesuffix(" [clone .kd]").removesuffix(" (.kd)").removesuffix(".kd")
        shapes = self._kernels.setdefault(name, {})
        if len(self._kernels) > _MOST_KERNELS:
            raise InputError(f"it has more kernels than the limit of {_MOST_KERNELS:,}")
        shape = shape if shape in shapes or len(shapes) < _MOST_SHAPES else NO_SHAPE
        return shapes.get(shape) or shapes.setdefault(shape, Times())

    def kernels(self) -> dict[str, Measured]:
        """Medians stand for launches, so that slow first ones do not count."""
        groups = {
            name: sorted((t.summary(s) for s, t in shapes.items()), key=_weight, reverse=True)
            for name, shapes in self._kernels.items()
        }
        totals = {name: sum(_weight(each)[0] for each in shapes) for name, shapes in groups.items()}
        whole, kernels = sum(totals.values()), {}
        for name in sorted(name for name in groups if totals[name] > 0):
            launches = sum(each.launches for each in groups[name])
            kernels[name] = Measured(
                nanoseconds=round(totals[name] / launches, 1),
                launches=launches,
                share=round(totals[name] / whole, 6),
                shapes=tuple(each for each in groups[name][:_SHAPES_KEPT] if each.nanoseconds),
            )
        return kernels


def shape_of(group: list[int], items: list[int], lds_bytes: int | None) -> LaunchShape:
    """From a grid in work-items, as the profilers count it."""
    if not (group and items and prod(group) > 0 and prod(items) > 0):
        return None, None, lds_bytes
    (a, b, c), (x, y, z) = ([*each, 1, 1][:3] for each in (group, items))
    return (a, b, c), (-(-x // a), -(-y // b), -(-z // c)), lds_bytes


def _weight(launches: MeasuredLaunches) -> tuple[float, str]:
    return launches.launches * launches.nanoseconds, repr(launches.shape)


def _rounded(value: float) -> float:
    fraction, exponent = frexp(value)
    return ldexp(round(ldexp(fraction, _BITS)), exponent - _BITS)
