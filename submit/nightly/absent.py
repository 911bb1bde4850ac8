"""What the baseline had and tonight lacks. Its figures are kept until it comes back."""

from msgspec.structs import replace

from scheduler_core.results import Row
from submit.compare.matching import unnumbered
from submit.compare.model import Comparison
from submit.report import Report, place_of


def with_returned(baseline: Report, absent: list[Row], tonight: Report) -> Report:
    """The baseline, and the last good rows of the functions that are back tonight."""
    new = {(row.name, row.mcpu) for row in tonight.functions}
    known = {place_of(row) for row in baseline.functions}
    places = {place_of(row) for row in tonight.functions}
    new -= {(row.name, row.mcpu) for row in baseline.functions}
    returned = [
        row
        for row in absent
        if place_of(row) not in known
        if place_of(row) in places or (row.name, row.mcpu) in new
    ]
    return replace(baseline, functions=baseline.functions + returned)


def still_absent(compared: Report, absent: list[Row], comparison: Comparison) -> list[Row]:
    """The rows to keep of functions that tonight lacks. `compared` is what `with_returned` gave."""
    removed = {(each.module, each.name, each.mcpu) for each in comparison.removed}
    seen = {place_of(row) for row in compared.functions}
    newly = [row for row in compared.functions if place_of(row) in removed]
    return newly + [row for row in absent if place_of(row) not in seen]


def vanished_inputs(comparison: Comparison, tonight: Report) -> list[str]:
    """Modules that give no row any more. One whose functions have all moved has not vanished."""
    present = {unnumbered(row.module) for row in tonight.functions}
    return sorted({unnumbered(each.module) for each in comparison.removed} - present)
