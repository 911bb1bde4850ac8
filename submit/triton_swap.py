"""The folder from which TRITON_SWAP_MIR takes scheduled kernels."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from scheduler_core.errors import InputError
from scheduler_core.mir.losses import is_unfit_note
from scheduler_core.results import Row
from submit.files import remove_under, write_under


def write_swap_folder(
    folder: Path, dumps: Mapping[str, str], rows: Iterable[Row], read: Callable[[str], str]
) -> None:
    """Write each dump's kernel in its best schedule, under the name that Triton will ask for.

    `dumps` gives that name for each module, and `read` the text of an emitted MIR file.
    """
    if not dumps:
        raise InputError("--emit-triton: no input came from a TRITON_DUMP_MIR folder")
    best: dict[str, str] = {}
    for row in sorted((row for row in rows if row.module in dumps), key=_badness):
        if row.kernel and row.mir is not None and not any(map(is_unfit_note, row.notes)):
            best.setdefault(dumps[row.module], row.mir.after)
    for name in set(dumps.values()) - best.keys():  # Triton would take an earlier run's file
        remove_under(folder, ".", re.compile(re.escape(name)))
    for name, path in best.items():
        write_under(folder, name, read(path))


def _badness(row: Row) -> tuple[int, ...]:
    after = row.after
    return () if after is None else (after.excess, -after.waves, after.weighted_cycles)
