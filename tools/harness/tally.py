"""How many of a set of comparisons bear out a claim."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final

from scheduler_core.results import Row

_MISSES_SHOWN: Final = 10


@dataclass
class Tally:
    claim: str
    total: int = 0
    misses: list[str] = field(default_factory=list)
    bar: float = 1.0

    def add(self, facts: str, ours: object, llcs: object) -> None:
        self.total += 1
        if ours != llcs:
            self.misses.append(f"{facts}: ours {ours}, llc's {llcs}")


def show(tallies: Iterable[Tally]) -> bool:
    """Prints each as it comes. True if there are some, and each reaches its bar."""
    verdicts = []
    for tally in tallies:
        equal = tally.total - len(tally.misses)
        verdicts.append(tally.total > 0 and equal >= tally.bar * tally.total)
        heading = f"  {'ok  ' if verdicts[-1] else 'MISS'} {equal} of {tally.total} {tally.claim}"
        print(heading, *tally.misses[:_MISSES_SHOWN], sep="\n         ", flush=True)
    return bool(verdicts) and all(verdicts)


def title(row: Row) -> str:
    return f"{row.module}: {row.name}"
