"""The schedule file: one sorted line for each function. docs/schedule-file.md has the format."""

import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError

FORMAT: Final = 1

_MAGIC: Final = "gcnsched-schedules"
_HEADER: Final = re.compile(rf"{_MAGIC} ([0-9]{{1,9}})")
_END: Final = "end"
_SCHEDULE: Final = re.compile(r"([!-~]+ [!-~]+ [0-9a-f]{32}) O[0-3] [-+/|!@=0-9 ]*[/0-9]")
_HEAD_BYTES: Final = 64


def encode_schedules(schedules: Iterable[str]) -> bytes:
    """Each is a line without its checksum. Of two for the very same function, one is enough."""
    by_key: dict[str, str] = {}
    for schedule in sorted(schedules):
        parts = _SCHEDULE.fullmatch(schedule)
        if parts is None:
            raise InputError(f"a worker sent a malformed schedule: {schedule[:80]!r}")
        by_key.setdefault(parts[1], f"{schedule} {_checksum(schedule)}")
    return "\n".join([f"{_MAGIC} {FORMAT}", *by_key.values(), _END, ""]).encode()


def read_schedules(path: Path) -> list[str]:
    """Its lines without their checksums. Raises InputError if any part of the file is damaged."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("not a regular file")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            _check_header(_lines(head)[0])  # before reading what may be any large file
            _, *lines = _lines(head + file.read())
        return _checked(lines)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _lines(data: bytes) -> list[str]:
    text = data.rstrip().decode("utf-8-sig", errors="replace")
    return [line.rstrip(" \t\r") for line in text.split("\n")]


def _check_header(line: str) -> None:
    header = _HEADER.fullmatch(line)
    if header is None:
        raise InputError("not a schedule file; `submit --emit-schedules` writes one")
    if header[1] != str(FORMAT):
        raise InputError(f"schedule format {header[1]} needs a newer gcnsched")


def _checked(lines: list[str]) -> list[str]:
    if lines[-1:] != [_END]:
        raise InputError("the file is cut short")
    schedules: list[str] = []
    for number, line in enumerate(lines[:-1], 2):
        schedule, _, checksum = line.rpartition(" ")
        if checksum != _checksum(schedule) or not _SCHEDULE.fullmatch(schedule):
            raise InputError(f"line {number} is damaged")
        if schedules and schedule < schedules[-1]:
            raise InputError(f"line {number} is out of order")
        schedules.append(schedule)
    return schedules


def _checksum(schedule: str) -> str:
    return f"{zlib.crc32(schedule.encode()):08x}"
