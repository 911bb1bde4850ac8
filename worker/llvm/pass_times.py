"""The slowest passes of a compile, from the report that llc prints for `-time-passes`."""

import re
from collections import Counter
from typing import Final

TIME_PASSES: Final = "time-passes"
_MOST_KEPT: Final = 8
_TITLE: Final = "Pass execution timing report"
_SCHEDULER: Final = "Machine Instruction Scheduler"
_BEFORE_NAME: Final = "%)  "
_COLUMN: Final = re.compile(r"-----|(-?[0-9.]+) \(")


def slowest_passes(messages: str, seconds_before_fork: float = 0.0) -> dict[str, float]:
    """Their CPU seconds by name, with all runs of one pass together.

    llc forks while its scheduler's timer runs, and a fork's CPU clock starts from zero. That timer
    therefore lacks all the time before the fork, and may even be negative.
    """
    seconds: Counter[str] = Counter()
    for report in messages.split(_TITLE)[1:]:
        for line in report.partition("  Total\n")[0].splitlines():
            figures, _, name = line.rpartition(_BEFORE_NAME)
            if figures and name[:1].isalpha() and "gcnsched" not in name:
                # The last two columns are CPU time and wall time. In a report with no CPU time
                # that counts, LLVM prints dashes for the former, or leaves it out.
                *_, cpu, _ = "", "", *_COLUMN.findall(figures)
                seconds[name.partition(" #")[0]] += round(float(cpu or 0) * 1e6)
    if seconds[_SCHEDULER]:  # Under dashes, nothing is known of it.
        seconds[_SCHEDULER] += round(seconds_before_fork * 1e6)
    return {name: time / 1e6 for name, time in seconds.most_common(_MOST_KEPT)}
