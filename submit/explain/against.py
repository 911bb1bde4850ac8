"""`explain --against`: the function beside its version in an earlier run, or beside LLVM's."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.results import Allocated, Row
from submit.code_diff.difference import Choice, Difference, difference_of, own_choices
from submit.code_diff.store import ListingStore
from submit.compare.built_times import time_rows
from submit.compare.causes import attribute_cause
from submit.compare.matching import match_functions
from submit.explain.installed import compiler_of
from submit.explain.passes import Parting, partings
from submit.explain.question import Question, plain_compile
from submit.report import Report, RunInfo
from submit.support.names import short_name
from worker.errors import LlvmError
from worker.listings import listing_of
from worker.llvm.program import program_path
from worker.service.flags import is_listed


class OldCompiler(NamedTuple):
    """What the user has said of the old run, since its result file may not."""

    llc: str | None
    flags: tuple[str, ...]


class Against(Struct, kw_only=True):
    difference: Difference | None
    cause: str | None = None
    partings: list[Parting] = []
    notes: list[str] = []


def against_llvm(row: Row) -> Against:
    difference = difference_of(*own_choices(row), ListingStore())
    return Against(
        difference=difference, notes=["Only a kernel's code is shown."] * (not difference)
    )


def against_run(
    question: Question, new: Row, report: Report, path: Path, named: OldCompiler
) -> Against:
    """Raises InputError."""
    old, found = _counterpart(new, report, path), Against(difference=None)
    time_rows([old], report.run)
    if old.figures() is None:
        cause = old.error or "it ran without --verify"
        raise InputError(f"{path} has no figures of {short_name(old.name)}: {cause}")
    if not (old.is_built or new.is_built or old.shipped or new.shipped or new.configuration):
        try:
            _add_passes(found, question, old, new, report.run, named)
        except (InputError, LlvmError) as error:
            found.notes.append(f"No pass is named: {error}.")
    sides = Choice("old", old, "shipped"), Choice("new", new, "shipped")
    found.difference = difference_of(*sides, ListingStore([path]))
    if found.difference is None:
        lost = "neither its result file nor the cache has the old code"
        found.notes.append(f"No code is shown: {lost if new.kernel else 'it is no kernel'}.")
    return found


def _counterpart(new: Row, report: Report, path: Path) -> Row:
    rows = [row for row in report.functions if row.mcpu == new.mcpu]
    named = [row for row in rows if row.name == new.name]
    here = [row for row in named if Path(row.module).name == Path(new.module).name]
    pairs = match_functions(here or named or rows, [new]).pairs
    if not pairs:
        raise InputError(f"{path} has no function like {short_name(new.name)} for {new.mcpu}")
    return pairs[0][0].rows.get(new.strategy) or pairs[0][0].row


def _add_passes(
    found: Against, question: Question, old: Row, new: Row, run: RunInfo, named: OldCompiler
) -> None:
    """The old compiler gets the input that the user has named, and no command of the old run."""
    after = plain_compile(question)
    is_same_llvm = after.llc.build == run.llvm_build
    found.cause = attribute_cause(old, new, is_same_llvm)
    if is_same_llvm and after.flags == run.options.llc_args and not named.llc:
        raise InputError("both runs have the same compiler and flags")
    flags = [each for each in run.options.llc_args if is_listed(each) or each in after.flags]
    if len(flags) < len(run.options.llc_args) and not named.flags:
        raise InputError(
            "the old run gave llc a flag that is not taken from a result file; "
            "give it with --old-llc-arg"
        )
    job = replace(question.job, llc_args=tuple(dict.fromkeys([*flags, *named.flags])))
    if named.llc:
        llc = program_path(named.llc, Path())
    else:
        llc = after.llc.llc if is_same_llvm else compiler_of(run, "--old-llc")
    before = plain_compile(replace(question, job=job, llc=llc, function=new.name))
    function = before.function()
    if function is None or _registers(function.figures) != _registers(old.llvm):
        raise InputError(
            "the old compiler does not give the old figures, so the input has changed; "
            "if that run had another compiler, name it with --old-llc"
        )
    if listing := new.listing("llvm"):  # a baseline from another machine comes without its cache
        old.set_listing("llvm", listing_of(function.assembly, listing.wave_size))
    found.partings = partings(before, after, job.time_limit_seconds)
    if not found.partings:
        raise InputError("no count differs by enough")


def _registers(figures: Allocated | None) -> object:
    return figures and (figures.vgpr, figures.agpr, figures.sgpr, figures.vgpr_spills)
