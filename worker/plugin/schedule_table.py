"""Schedules as the plug-in reads them: sorted, so that a compile finds one by bisection.

A schedule is a line `NAME GPU FINGERPRINT LEVEL STEPS`. docs/schedule-file.md has the notation.
The table is laid out as format 1 of the schedule file.
"""

import re
import string
import zlib
from collections.abc import Iterable
from typing import Final
from urllib.parse import quote

from scheduler_core.errors import InputError

MAGIC: Final = "gcnsched-schedules"
END: Final = "end"
HEAD: Final = r"(?P<key>[!-~]+ [!-~]+ [0-9a-f]{32}) (?P<level>O[0-3])"
STEPS: Final = r"(?P<steps>[-+/|!@=0-9 ]*[/0-9])"
SCHEDULE: Final = re.compile(f"{HEAD} {STEPS}")

_UNIQUE_SUFFIX: Final = re.compile(r"\.(?:intern|static)\..*", re.DOTALL)


def encode_table(schedules: Iterable[str]) -> bytes:
    """The sorted table that the plug-in reads. Of two schedules for one function, one is enough."""
    by_key: dict[str, str] = {}
    for schedule in sorted(schedules):
        by_key.setdefault(parse_schedule(schedule)["key"], with_checksum(schedule))
    return "\n".join([f"{MAGIC} 1", *by_key.values(), END, ""]).encode()


def parse_schedule(schedule: str) -> re.Match[str]:
    parts = SCHEDULE.fullmatch(schedule)
    if parts is None:
        raise InputError(f"a worker sent a malformed schedule: {schedule[:80]!r}")
    return parts


def with_checksum(line: str) -> str:
    return f"{line} {zlib.crc32(line.encode()):08x}"


def stored_name(symbol: str) -> str:
    """The first word of a function's line, as the plug-in spells it."""
    return quote(_UNIQUE_SUFFIX.sub("", symbol), safe=string.punctuation.replace("%", ""))
