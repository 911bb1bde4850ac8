"""What the baseline had and tonight lacks. Its figures are kept until it comes back."""

import re

from msgspec.structs import replace

from scheduler_core.results import Row
from submit.compare.model import Comparison
from submit.report import Report


def with_returned(baseline: Report, absent: list[Row], tonight: Report) -> Report:
    """The baseline, and the last good rows of the functions that are back tonight."""
    new = {(row.name, row.mcpu) for row in tonight.functions}
    known = {_key(row) for row in baseline.functions}
    places = {_key(row) for row in tonight.functions}
    new -= {(row.name, row.mcpu) for row in baseline.functions}
    returned = [
        row
        for row in absent
        if _key(row) not in known
        if _key(row) in places or (row.name, row.mcpu) in new
    ]
    return replace(baseline, functions=baseline.functions + returned)


def still_absent(compared: Report, absent: list[Row], comparison: Comparison) -> list[Row]:
    """`compared` is what `with_returned` gave."""
    removed = {(each.module, each.name, each.mcpu) for each in comparison.removed}
    seen = {_key(row) for row in compared.functions}
    newly = [row for row in compared.functions if _key(row) in removed]
    return newly + [row for row in absent if _key(row) not in seen]


def vanished_inputs(comparison: Comparison, tonight: Report) -> list[str]:
    """Modules that give no row any more. One whose functions have all moved has not vanished."""
    present = {_input(row.module) for row in tonight.functions}
    return sorted({_input(each.module) for each in comparison.removed} - present)


def _key(row: Row) -> tuple[str, str, str]:
    return row.module, row.name, row.mcpu


def _input(module: str) -> str:
    return re.sub(r"#\d+$", "", module)
