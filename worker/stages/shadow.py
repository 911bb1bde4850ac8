"""`--mfma-shadow`: our schedule is allocated by llc, scheduled again by us, and finished by llc."""

from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import IllegalScheduleError, InputError
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.parser import parse_function
from scheduler_core.mir.resume.frame import with_scavenge_slot_renumbered
from scheduler_core.results import WARNING, Failure, MfmaShadow
from scheduler_core.sched.postra.scheduler import as_written, schedule_allocated
from worker.compilers.interface import Compiled, Compiler, Orders
from worker.errors import LlvmError
from worker.llvm.assembly import CompiledFunction
from worker.stages.rows import Rows
from worker.stages.schedule import ScheduledShard

KEPT_LLVMS: Final = "LLVM's order after allocation is kept: its MFMA shadows are fuller"

_CANNOT_RESUME: Final = "no shadow is filled, since llc refuses its own allocated MIR"
_MATRIX_OPCODES: Final = ("V_MFMA_", "V_SMFMAC_")
_NO_SHADOWS: Final = MfmaShadow(slots=0, salu_before=0, salu_after=0)
_METADATA: Final = "\n\t.amdgpu_metadata\n"
_KEPT_FIGURES: Final = ("waves", "sgpr", "vgpr", "agpr", "scratch_bytes", "lds_bytes")


def fill_shadows(
    rows: Rows,
    strategy: str,
    scheduled: ScheduledShard,
    compiler: Compiler,
    orders: Orders,
    final: Compiled,
) -> tuple[Rows, Compiled | None]:
    """Fills in `mfma_shadow`. Also returns the code to use for `final`, if its figures hold.

    `final` is the strategy's order, compiled. A function without MFMAs stays as it is there.
    """
    rows = rows.copy()
    for row in rows.ok(strategy):
        row.mfma_shadow = _NO_SHADOWS
    if not any(_has_mfma(document) for document in scheduled.module.documents):
        return rows, final
    filler = _Filler(rows, scheduled, strategy)
    usual: dict[str, Document] = {}
    try:
        allocated = compiler.finish_until(orders, "-stop-before=postmisched")
        allocated.documents = [with_scavenge_slot_renumbered(each) for each in allocated.documents]
        usual = {each.name: each for each in compiler.post_schedule(allocated).documents}
        documents = [filler.choose(each, usual[each.name]) for each in allocated.documents]
        filled = compiler.finish_allocated(MirModule(allocated.header, documents))
    except LlvmError as error:
        if not error.recurs or len(scheduled.shard.units) > 1:
            raise  # the shard is split, so that no row depends on its neighbours
        for row in rows.ok(strategy):
            if usual:
                filler.fail(row.name, f"llc refused the allocated MIR: {error.cause}", "check")
            else:  # MIR forgets, for one, that the AGPRs which hold spills are reserved
                row.mfma_shadow = None
                row.notes += (f"{WARNING}{_CANNOT_RESUME}: {error.cause}",)
        return rows, None if usual else final
    if not filler.check_resources(final, filled):
        return rows, None
    # MIR forgets the counts of spills after allocation. All else in the metadata is the same.
    metadata = "".join(final.assembly.partition(_METADATA)[1:])
    return rows, replace(filled, assembly=filled.assembly.partition(_METADATA)[0] + metadata)


class _Filler:
    def __init__(self, rows: Rows, scheduled: ScheduledShard, strategy: str) -> None:
        self._rows = rows
        self._scheduled = scheduled
        self._strategy = strategy

    def choose(self, allocated: Document, usual: Document) -> Document:
        """Our order of `allocated`, unless LLVM's `usual` one has fuller shadows."""
        row = self._rows.of[allocated.name][self._strategy]
        if row.status != "ok" or not _has_mfma(allocated):
            return usual
        scheduler = self._scheduled.scheduler
        try:
            before = as_written(parse_function(usual, scheduler.instructions))
            analysis = scheduler.analyse(allocated, self._scheduled.aliasing_by_flags)
            after = schedule_allocated(analysis)
        except IllegalScheduleError as error:
            self.fail(allocated.name, str(error), "check")
            return usual
        except InputError as error:
            self.fail(allocated.name, f"cannot read the MIR that LLVM made: {error}", "internal")
            return usual
        # LLVM's order has lost a part of that pattern, which its author wants more than shadows.
        has_refills = any(region.iglp_variant == 1 for region in analysis.regions)
        if after.scalars < before.scalars and not has_refills:
            after = before
            row.notes += (KEPT_LLVMS,)
        row.mfma_shadow = MfmaShadow(
            slots=after.slots, salu_before=before.scalars, salu_after=after.scalars
        )
        return after.document

    def fail(self, name: str, cause: str, failure: Failure) -> None:
        self._rows.fail(self._rows.of[name][self._strategy], f"--mfma-shadow: {cause}", failure)

    def check_resources(self, final: Compiled, filled: Compiled) -> bool:
        """Whether each function still has what `final` reports."""
        wrong = {
            name: differences
            for name, expected in final.functions.items()
            if (differences := _differences(expected, filled.functions[name]))
        }
        for row in self._rows.ok(self._strategy):
            if row.name in wrong:
                causes = "; ".join(wrong[row.name])
                row.notes += (f"{WARNING}this llc resumes allocated MIR wrongly ({causes})",)
        return not wrong


def _has_mfma(document: Document) -> bool:
    return any(opcode in document.text for opcode in _MATRIX_OPCODES)


def _differences(expected: CompiledFunction, got: CompiledFunction) -> list[str]:
    return [
        f"{key} is {getattr(got.figures, key)}, not {getattr(expected.figures, key)}"
        for key in _KEPT_FIGURES
        if getattr(got.figures, key) != getattr(expected.figures, key)
    ]
