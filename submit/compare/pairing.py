"""Which rows are held against each other, and by which figures."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.results import Row
from submit.compare.matching import Function
from submit.compare.metrics import TIMES, allocated, measure, shared_basis, time_of
from submit.compare.model import Basis
from submit.report import Report

FunctionPairs = Sequence[tuple[Function, Function]]
StrategyPairs = Sequence[tuple[str, str]]


class Pair(Struct, frozen=True):
    old: Row
    new: Row
    basis: Basis
    values: dict[str, tuple[float, float]]  # of the metrics that both rows have


def pair_strategies(old: Report, new: Report, chosen: tuple[str, str] | None) -> StrategyPairs:
    """Each strategy with itself. If the runs share none, the only old one with each new one."""
    olds, news = ({row.strategy for row in report.functions} for report in (old, new))
    if chosen:
        for strategy, present, side in zip(chosen, (olds, news), ("old", "new"), strict=True):
            if strategy not in present:
                has = ", ".join(sorted(present))
                raise InputError(f"the {side} run has no rows of strategy {strategy!r}, only {has}")
        return [chosen]
    if olds & news:
        return [(strategy, strategy) for strategy in sorted(olds & news)]
    if len(olds) > 1 and news:
        raise InputError("the runs share no strategy; choose two with --strategy OLD,NEW")
    return [(before, after) for before in olds for after in sorted(news)]


def automatic_basis(
    old: Report, new: Report, functions: FunctionPairs, strategies: StrategyPairs
) -> Basis:
    """Our figures where the runs differ on our side; LLVM's where the compiler or input does."""
    if any(row.is_built for report in (old, new) for row in report.functions):
        return "llvm"
    if any(before != after for before, after in strategies):
        return "final"
    compilers = [(r.llvm_version, r.llvm_build, r.options.llc_args) for r in (old.run, new.run)]
    same_for_llvm = compilers[0] == compilers[1] and all(
        _for_llvm(before.row) == _for_llvm(after.row)
        for before, after in functions
        if before.row.status == after.row.status
    )
    has_llvm = any(before.row.llvm and after.row.llvm for before, after in functions)
    return "llvm" if has_llvm and not same_for_llvm else "final"


def _for_llvm(row: Row) -> tuple[object, ...]:
    """Without what llc does not state, which an earlier release has not stored either."""
    figures = row.llvm and replace(row.llvm, time=None, can_launch=None, dynamic_stack=None)
    return row.fingerprint, figures


def pair_rows(functions: FunctionPairs, strategies: StrategyPairs, basis: Basis) -> Iterator[Pair]:
    for before, after in functions:
        llvm_compared = False
        for old_strategy, new_strategy in strategies:
            old, new = before.rows.get(old_strategy), after.rows.get(new_strategy)
            if old is None or new is None:
                continue
            pair = _pair(old, new, basis)
            # LLVM's figures are the same in the rows of every strategy: count them once.
            if pair.basis in ("llvm", "control") and pair.values:
                if llvm_compared:
                    continue
                llvm_compared = True
            yield pair


def has_figures(report: Report, basis: Basis) -> bool:
    return any(allocated(row, basis) for row in report.functions)


def _pair(old: Row, new: Row, wanted: Basis) -> Pair:
    basis = shared_basis(wanted, *(row for row in (old, new) if row.status == "ok"))
    before, after = measure(old, basis), measure(new, basis)
    values = {name: (value, after[name]) for name, value in before.items() if name in after}
    times = time_of(old, basis), time_of(new, basis)
    if times[0] and times[1] and sorted(times[0].trips) != sorted(times[1].trips):
        values = {name: each for name, each in values.items() if name not in TIMES}  # other work
    return Pair(old, new, basis, values)
