"""A shard's rows, as they pass from stage to stage."""

from collections.abc import Iterable
from copy import copy
from typing import Final

from scheduler_core.results import Failure, Row
from scheduler_core.versions import Versions
from worker.protocol import Job
from worker.stages.failures import fail_row

_MOST_SHARED_CAUSES: Final = 3


class Rows:
    """A shard's rows, by function and strategy.

    A stage changes only its own copy, and returns that. Callees that the shard carries have rows
    too, which are never reported.
    """

    def __init__(self, owned: list[str], rows: Iterable[Row]) -> None:
        self.owned = owned
        self.of: dict[str, dict[str, Row]] = {}
        for row in rows:
            self.put(row)

    def copy(self) -> "Rows":
        return Rows(self.owned, (copy(row) for each in self.of.values() for row in each.values()))

    def put(self, row: Row) -> None:
        self.of.setdefault(row.name, {})[row.strategy] = row

    def fail(self, row: Row, cause: str, failure: Failure) -> None:
        self.put(fail_row(row, cause, failure))

    def reported(self) -> list[Row]:
        return [row for name in self.owned for row in self.of[name].values()]

    def ok(self, strategy: str | None = None) -> list[Row]:
        """The rows to be reported that have not failed, of one strategy or of all."""
        rows = self.reported() if strategy is None else [self.of[n][strategy] for n in self.owned]
        return [row for row in rows if row.status == "ok"]

    def have_all_failed(self, job: Job) -> bool:
        """Whether every row that the job asks for is there, and has failed."""
        rows = (self.of.get(n, {}).get(each) for n in self.owned for each in job.options.strategies)
        return all(row is not None and row.status == "failed" for row in rows)

    def withhold_lossy(self, causes: dict[str, list[str]], strategy: str) -> None:
        """Records on each row what its MIR has lost, so that code made from it is not run.

        `causes` is by symbol. What concerns none of the shard's own functions concerns all.
        """
        shared = [
            f"{symbol}: {cause}" if symbol else cause
            for symbol in causes.keys() - set(self.owned)
            for cause in causes[symbol]
        ]
        for row in self.ok(strategy):
            if own := causes.get(row.name, []) + sorted(shared)[:_MOST_SHARED_CAUSES]:
                Versions(row).withhold("lost-in-mir", "; ".join(own))
