"""Times the kernels of compiled code that have changed, if their files are still at hand."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.results import Row
from submit.compare.matching import Function
from submit.inputs.code.built import timed_figures
from submit.inputs.containers.unpack import unpack
from submit.inputs.content import map_file
from submit.inputs.launches import LaunchRule, launch_of, rules_in
from submit.report import RunInfo
from worker.code.code_object import CodeObject, read_code_object
from worker.code.kernel_code import CodeReader


def time_changed(pairs: Sequence[tuple[Function, Function]], old: RunInfo, new: RunInfo) -> None:
    """Fills in the times of those rows. The new side's are of no use without the old side's."""
    changed = [(a.row, b.row) for a, b in pairs if has_other_code(a.row, b.row)]
    time_rows([before for before, _ in changed], old)
    time_rows([after for before, after in changed if before.llvm and before.llvm.launch], new)


def has_other_code(old: Row, new: Row) -> bool:
    """Whether one side or both are compiled code, and may run differently."""
    if not (old.is_built or new.is_built):
        return False
    return (old.fingerprint, old.occupancy) != (new.fingerprint, new.occupancy)


def time_rows(rows: Iterable[Row], run: RunInfo) -> None:
    """Fills in the times and the code of those that are compiled code and have none."""
    by_file: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.is_built and row.llvm and not row.llvm.launch and row.fingerprint:
            by_file[run.input_of(row.module)[0]].append(row)
    for path, wanted in by_file.items():
        with suppress(OSError, ValueError):  # the comparison names what has no time
            rules, by_code = rules_in(run.input_options), defaultdict(list)
            for row in wanted:
                by_code[row.name, row.mcpu, row.fingerprint or ""].append(row)
            for part in _code_objects(path):
                with suppress(InputError):
                    _time_part(part, by_code, rules)


def _code_objects(path: str) -> Iterator[CodeObject]:
    """Nothing else is read, so that a result file cannot have a build's commands run."""
    if not os.path.isfile(path):
        return
    with open(path, "rb") as stream:
        data = map_file(stream)
    for payload in unpack(data):
        if payload.form == "code-object":
            with suppress(InputError):
                yield replace(read_code_object(payload.data), code=payload.data)


def _time_part(
    part: CodeObject, rows: dict[tuple[str, str, str], list[Row]], rules: list[LaunchRule]
) -> None:
    """A kernel counts only if its bytes are those that the run has read."""
    gpu = part.target_id.partition(":")[0]
    found = [(k, rows.get((k.metadata.name, gpu, k.fingerprint or ""))) for k in part.kernels]
    kernels = [kernel for kernel, own in found if own]
    codes = CodeReader().read(part, kernels) if kernels else {}
    for kernel, own in found:
        for row in own if own and kernel.metadata.name in codes else ():
            lds_bytes = row.occupancy.dynamic_lds_bytes if row.occupancy else 0
            timed = timed_figures(kernel, codes[row.name], launch_of(rules, row.name), lds_bytes)
            if timed.untimed() == row.llvm:
                row.llvm = timed
                row.set_listing("llvm", codes[row.name].packed(kernel))
