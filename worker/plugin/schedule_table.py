"""Schedules as the plug-in reads them: sorted, so that a compile finds one by bisection.

A schedule is a line `NAME GPU FINGERPRINT LEVEL STEPS`. docs/schedule-file.md has the notation.
The table is laid out as format 1 of the schedule file.
"""

import re
from collections.abc import Iterable
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.schedule_file import END, HEAD, MAGIC, STEPS, with_checksum

# In place of the outcome of the proof: the search compiles this order so that it can check it.
TRIAL: Final = "trial"

_SCHEDULE: Final = re.compile(f"{HEAD} (?:{TRIAL} )?{STEPS}")


def encode_table(schedules: Iterable[str]) -> bytes:
    """The sorted table that the plug-in reads. Of two schedules for one function, one is enough."""
    by_key: dict[str, str] = {}
    for schedule in sorted(schedules):
        by_key.setdefault(parse_schedule(schedule)["key"], with_checksum(schedule))
    return "\n".join([f"{MAGIC} 1", *by_key.values(), END, ""]).encode()


def parse_schedule(schedule: str) -> re.Match[str]:
    parts = _SCHEDULE.fullmatch(schedule)
    if parts is None:
        raise InputError(f"a worker sent a malformed schedule: {schedule[:80]!r}")
    return parts
