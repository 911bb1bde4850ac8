"""The public library API. Every other module of the package may change between releases."""

from msgspec import Struct

from scheduler_core.driver.callees import charge_callees
from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.errors import InputError
from scheduler_core.mir.module import Document
from scheduler_core.mir.resume.losses import known_losses
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.mir.user_file import check_complete, split_user_file
from scheduler_core.options import HintThresholds, Options
from scheduler_core.results import Row
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.versions import Versions

__all__ = ["HintThresholds", "InputError", "Options", "Row", "Scheduled", "schedule_mir"]


class Scheduled(Struct, frozen=True):
    rows: list[Row]  # by function in the module's order, then by strategy
    mir: dict[str, str]  # by strategy: the whole module, ready for llc; empty if withheld


def schedule_mir(
    text: str,
    mcpu: str,
    options: Options | None = None,
    *,
    module: str = "",
    dynamic_lds_bytes: int = 0,
) -> Scheduled:
    """Schedules MIR from `llc -stop-before=machine-scheduler`, which was made for `mcpu`.

    Raises InputError if it cannot be read. A function whose row failed keeps its input order.
    No MIR is given if llc is known to make wrong code of it, and the rows' `withheld` says why.
    """
    options = options or Options()
    if "llvm" in options.strategies:
        raise InputError("the strategy llvm needs a compiler, and schedule_mir runs none")
    mir = split_user_file(text)
    target = ModuleTarget(mcpu, dynamic_lds_bytes)
    scheduler = ModuleScheduler(mir, module=module, target=target, options=options)
    check_complete(mir)
    losses = known_losses(mir)
    rows: list[Row] = []
    scheduled: dict[str, list[Document]] = {name: [] for name in options.strategies}
    for document in mir.documents:
        evaluation = scheduler.evaluate(document)
        rows += evaluation.rows
        for row in evaluation.rows:
            if row.name in losses:
                Versions(row).withhold("lost-in-mir", "; ".join(losses[row.name]))
            result = evaluation.after(row.strategy) if row.status == "ok" else evaluation.before()
            scheduled[row.strategy].append(result)
    charge_callees(rows)
    if losses:
        return Scheduled(rows, {})
    texts = {name: repair(scheduler.assemble(each)).text() for name, each in scheduled.items()}
    return Scheduled(rows, texts)
