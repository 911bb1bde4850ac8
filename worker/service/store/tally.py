"""What one result adds to the service's counters.

The script that stores a result applies these, so each function is counted exactly once.
"""

from bisect import bisect_left
from collections import defaultdict
from typing import Final

from worker.protocol import ShardResult
from worker.service.store.records import pack

BUCKET_SECONDS: Final = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, float("inf"))


def result_arguments(result: ShardResult) -> tuple[bytes, list[str | float]]:
    """A result as `record` in layout.lua takes it: packed, and the arguments that follow."""
    failed = sum(row.status == "failed" and row.failure != "removed" for row in result.rows)
    counts: list[str | float] = [len(result.rows), failed]
    for counter, amount in _tally(result).items():
        if amount:
            counts += (counter, amount)
    return pack(result), counts


def _tally(result: ShardResult) -> dict[str, float]:
    counters: defaultdict[str, float] = defaultdict(float)
    for row in result.rows:
        counters[f"functions:{'ok' if row.status == 'ok' else row.failure}"] += 1
        if row.timing.cached:
            counters["cache_hits"] += 1
        elif row.queries:
            counters["queries:diff"] += row.queries.diff
            counters["queries:tracker"] += row.queries.tracker
            counters["queries_checked"] += row.queries.checked
    for stage, seconds in result.stage_seconds.items():
        counters[f"stage_seconds:{stage}"] += seconds
        counters[f"stage_bucket:{stage}:{bisect_left(BUCKET_SECONDS, seconds)}"] += 1
    return counters
