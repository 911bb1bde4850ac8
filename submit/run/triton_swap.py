"""The folder from which TRITON_SWAP_MIR takes scheduled kernels."""

import re
from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from pathlib import Path

from scheduler_core.errors import InputError
from scheduler_core.mir.resume.losses import is_unfit_note
from scheduler_core.model.objective import estimated_cost
from scheduler_core.results import Row
from submit.support.files import remove_under, write_under


def write_swap_folder(
    folder: Path, dumps: Mapping[str, str], rows: Iterable[Row], read: Callable[[str], str]
) -> None:
    """Write each dump's kernel in its best schedule, under the name that Triton will ask for.

    `dumps` gives that name for each module, and `read` the text of an emitted MIR file.
    """
    if not dumps:
        raise InputError("--emit-triton: no input came from a TRITON_DUMP_MIR folder")
    best: dict[str, str] = {}
    costs = [(estimated_cost(row.after), row) for row in rows if row.after and row.module in dumps]
    for _, row in sorted(costs, key=itemgetter(0)):
        if row.kernel and row.mir is not None and not any(map(is_unfit_note, row.notes)):
            best.setdefault(dumps[row.module], row.mir.after)
    for name in set(dumps.values()) - best.keys():  # Triton would take an earlier run's file
        remove_under(folder, ".", re.compile(re.escape(name)))
    for name, path in best.items():
        write_under(folder, name, read(path))
