"""The slowest passes of a compile, from the report that llc prints for `-time-passes`."""

import re
from collections import Counter
from typing import Final

TIME_PASSES: Final = "time-passes"
_MOST_KEPT: Final = 8
_TITLE: Final = "Pass execution timing report"
# The columns are user time, system time if there was any, their sum, and wall time.
_ROW: Final = re.compile(
    r"([\d.]+) \( *[\d.]+%\) +[\d.]+ \( *[\d.]+%\)  ([A-Za-z].*?)(?: #\d+)?$", re.MULTILINE
)


def slowest_passes(messages: str) -> dict[str, float]:
    """Their CPU seconds by name, with all runs of one pass together."""
    seconds: Counter[str] = Counter()
    for report in messages.split(_TITLE)[1:]:
        for time, name in _ROW.findall(report.partition("  Total\n")[0]):
            if "gcnsched" not in name:
                seconds[name] += round(float(time) * 1e6)
    return {name: time / 1e6 for name, time in seconds.most_common(_MOST_KEPT)}
