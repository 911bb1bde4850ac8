"""A report's first screen: what got worse, what is worth fixing, and what we made faster."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from scheduler_core.results import Row
from submit.output.fix_words import cause_and_fix
from submit.output.launch_words import duration
from submit.output.row_summary import RowSummary
from submit.report import Place, place_of


class Headline(NamedTuple):
    row: Row
    words: str
    time: str  # of the kernel, by which it was weighed
    stake: tuple[float, float]  # in that time, and as a share of it for kernels that have none


class Headlines:
    """With a trace, only measured time weighs. A list has a function once, the heaviest first."""

    def __init__(self, rows: Sequence[Row], summaries: Sequence[RowSummary]) -> None:
        self.is_measured = any(row.measured for row in rows)
        self._rows = rows
        self._summaries = summaries

    def worse(self, changes: Mapping[Place, tuple[str, float]]) -> list[Headline]:
        """`changes` has what moved in each regression, and the share of its time that is new."""
        rows = (row for row in self._rows if place_of(row) in changes)
        return _ranked(self._weighed(row, *changes[place_of(row)]) for row in rows)

    def worth_fixing(self) -> list[Headline]:
        failed = (row for row in self._rows if row.status == "failed")
        found = [self._weighed(row, f"It fails: {row.error}", inf) for row in failed]
        return _ranked(found + [each for line in self._summaries for each in self._fixes(line)])

    def faster(self) -> list[Headline]:
        winners = (each for each in self._summaries if each.wins or _measured_gain(each.row))
        return _ranked(self._weighed(each.row, *_gain(each)) for each in winners)

    def _fixes(self, summary: RowSummary) -> Iterator[Headline]:
        row, flags, time = summary.row, summary.flags, summary.time
        costly = [each for each in summary.lead.findings if each.kind in flags.findings]
        advice = cause_and_fix(summary) if summary.is_flagged else None
        if advice and (summary.spills or flags.lacks_launch_bound or flags.cannot_launch):
            shares = [each.share for each in costly] or [summary.spills / (summary.spills + 64)]
            spills = f"It spills {summary.spills:,} VGPRs. " * (summary.spills > 0)
            words = f"{spills}{advice[1]}" if spills else " ".join(advice)
            yield self._weighed(row, words, inf if flags.cannot_launch else max(shares))
        elif costly:
            words = f"{costly[0].summary}. {costly[0].cure}"
            yield self._weighed(row, words[:1].upper() + words[1:], costly[0].share)
        elif advice:
            times = [memory for _, memory in time.by_waves[summary.waves - 1 :]] if time else []
            share = 1 - times[:2][-1] / max(times[0], 1) if times else 0
            yield self._weighed(row, " ".join(advice), share)

    def _weighed(self, row: Row, words: str, share: float) -> Headline:
        launch = figures.launch if (figures := row.figures()) else None
        if self.is_measured:
            weight = row.measured.share if row.measured else 0
            time = f"{weight:.0%} of the measured time" if row.measured else "not in the trace"
        else:
            weight = launch.seconds if launch else 0
            time = f"{duration(weight)} modelled" if launch else ""
        return Headline(row, words, time, (inf if share == inf else weight * share, share))


def _measured_gain(row: Row) -> float:
    return -(row.tuned.change or 0) if row.tuned and row.tuned.outcome == "faster" else 0


def _gain(summary: RowSummary) -> tuple[str, float]:
    row, advice = summary.row, summary.row.advice
    if share := _measured_gain(row):
        words = f"{share:.1%} less measured time"
    elif changes := summary.time_changes:
        share = -sum(changes) / 2
        words = "Modelled time {:+z.0%} cached and {:+z.0%} from memory".format(*changes)
    else:
        words = "More waves or fewer spills"
    if row.shipped:
        return f"{words}. It ships.", share
    easier = advice and (advice.attribute or advice.flag)
    how = "ships it" if row.strategy == "best" else "searches for one to ship"
    cure = f"{easier} gains as much" if easier else f"--emit-schedules {how}"
    return f"{words}; {cure}.", share


def _ranked(headlines: Iterable[Headline]) -> list[Headline]:
    found: dict[Place, Headline] = {}
    for each in sorted(headlines, key=lambda each: each.stake, reverse=True):
        found.setdefault(place_of(each.row), each)
    return list(found.values())
