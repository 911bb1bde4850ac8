"""The folder from which TRITON_SWAP_MIR takes scheduled kernels."""

import re
from collections.abc import Callable, Iterable, Mapping
from math import inf
from pathlib import Path

from scheduler_core.errors import InputError
from scheduler_core.mir.resume.losses import is_withheld
from scheduler_core.model.objective import speed_of
from scheduler_core.model.speed import weighted_log_time
from scheduler_core.results import Row
from submit.support.files import remove_under, write_under


def write_swap_folder(
    folder: Path, dumps: Mapping[str, str], rows: Iterable[Row], read: Callable[[str], bytes]
) -> None:
    """Write each dump's kernel in its fastest schedule, under the name that Triton will ask for.

    `dumps` gives that name for each module, and `read` the content of an emitted MIR file.
    """
    if not dumps:
        raise InputError("--emit-triton: no input came from a TRITON_DUMP_MIR folder")
    best: dict[str, str] = {}
    kernels = [row for row in rows if row.kernel and row.module in dumps]
    for row in sorted(kernels, key=_rank):
        if row.mir is not None and not is_withheld(row):
            keeps_llvms = row.mir.llvm if not _is_faster(row) else None
            best.setdefault(dumps[row.module], keeps_llvms or row.mir.after)
    for name in set(dumps.values()) - best.keys():  # Triton would take an earlier run's file
        remove_under(folder, ".", re.compile(re.escape(name)))
    for name, path in best.items():
        write_under(folder, name, read(path))


def _is_faster(row: Row) -> bool:
    return speed_of(row, row.final, row.llvm) == "faster"


def _rank(row: Row) -> tuple[bool, float]:
    time = row.final.time if row.final else row.estimated_time
    return not _is_faster(row), weighted_log_time(time) if time else inf
