"""The result file: the rows of one run, and how they were made."""

from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.results import Row
from worker.messages import Job

FORMAT: Final = 1


class RunInfo(Struct, kw_only=True):
    id: str
    compiled: bool = False
    llvm_version: str = ""
    llvm_build: str = ""  # tells apart two builds of one version
    version: str = ""  # of gcnsched
    options: Job = Job()
    suite: str | None = None
    started: float = 0.0  # Unix time
    finished: float = 0.0
    warnings: list[str] = []
    input_errors: list[str] = []  # one line for each file that could not be used


class Report(Struct, kw_only=True):
    format: int = FORMAT
    run: RunInfo
    functions: list[Row]


class _Stamp(Struct):
    format: int


def row_key(row: Row) -> tuple[str, str, str, str]:
    """What identifies a row, and the order of rows in a report."""
    return row.module, row.name, row.mcpu, row.strategy


def encode_report(report: Report) -> bytes:
    return msgspec.json.encode(report) + b"\n"


def read_report(path: Path) -> Report:
    try:
        data = path.read_bytes()
        stored_format = msgspec.json.decode(data, type=_Stamp).format
        if stored_format > FORMAT:
            raise InputError(f"{path}: result format {stored_format} needs a newer gcnsched")
        return msgspec.json.decode(data, type=Report)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: not a gcnsched result file: {error}") from error
