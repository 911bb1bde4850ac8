"""Keeps a few unlike orders of each hot kernel, all fit to ship, for `tune` to try on a GPU."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, zip_longest
from typing import Final

from msgspec.structs import replace

from scheduler_core.errors import InputError, SelfCheckError
from scheduler_core.mir.parser import parse_function
from scheduler_core.results import STORED_ORDER, Candidate, Row
from scheduler_core.sched.schedule import FunctionSchedule
from scheduler_core.sched.search.seed import matched_order
from scheduler_core.schedule_file import with_proof
from worker.compilers.interface import Compiled, Compiler
from worker.errors import LlvmError
from worker.stages.advice import may_ship
from worker.stages.attempts import attempt
from worker.stages.final_check import FinalCheck
from worker.stages.rows import Rows
from worker.stages.schedule import Printed, PrintedOrders, ScheduledShard

_STRATEGIES: Final = ("max-ilp", "iterative-minreg", "max-memory-clause")
# The model may be wrong, but hardly by this much.
_HOPELESS: Final = 1.5
_INSTRUCTION: Final = re.compile(r"^\t[a-z][^;\n]*", re.MULTILINE)

_Offer = tuple[str, Printed]


def with_candidates(
    old: Rows,
    scheduled: ScheduledShard,
    compiler: Compiler,
    printed: PrintedOrders,
    check: FinalCheck,
) -> Rows:
    rows = old.copy()
    hot = {row.name: row for row in rows.ok("best") if _can_be_tuned(row, scheduled)}
    offers = {n: _offers(row, scheduled, compiler, printed["best"][n]) for n, row in hot.items()}
    seen = {name: {_code(compiler.direct(), name)} for name in hot}
    while wanted := _next_offers(offers, hot, scheduled.job.candidates):
        orders = scheduled.orders({name: order for name, (_, order) in wanted.items()})
        compiled = attempt(scheduled.shard, partial(compiler.finish, orders, "after every pass"))
        if isinstance(compiled, LlvmError):
            continue
        judged = check.judge(compiled, wanted)
        for name, (label, order) in wanted.items():
            row, code = hot[name], _code(compiled, name)
            if not judged[name].objection and code not in seen[name] and order.line:
                seen[name].add(code)
                proof = judged[name].proof()
                candidate = Candidate(
                    label=label,
                    schedule=with_proof(order.line, proof),
                    figures=replace(scheduled.clocks.figures(compiled, name), proof=proof),
                    listing=scheduled.clocks.listing(compiled, name),
                )
                if label == STORED_ORDER or _has_a_chance(candidate, row):
                    row.candidates += (candidate,)
    return rows


def _can_be_tuned(row: Row, scheduled: ScheduledShard) -> bool:
    is_compiled = row.final is not None and row.identity is not None
    return row.kernel and is_compiled and may_ship(row, scheduled)


def _next_offers(
    offers: dict[str, Iterator[_Offer]], rows: dict[str, Row], most: int
) -> dict[str, _Offer]:
    wanting = [name for name in offers if len(rows[name].candidates) < most]
    return {name: offer for name in wanting if (offer := next(offers[name], None))}


def _offers(
    row: Row, scheduled: ScheduledShard, compiler: Compiler, best: Printed
) -> Iterator[_Offer]:
    """Any stored order, the model's choice, and then our others and LLVM's in turn."""
    for line in (line for unit in scheduled.shard.units for line in unit.stored):
        if line.startswith(f"{row.identity} "):
            yield STORED_ORDER, Printed(None, with_proof(line, None))
    yield "the model's choice", best
    ours, lines = scheduled.searches[row.name].search().alternatives(), {best.line}

    def printed(schedules: Iterator[tuple[str, FunctionSchedule]]) -> Iterator[_Offer]:
        for label, schedule in schedules:
            with suppress(SelfCheckError):  # the others are still worth trying
                if (order := scheduled.print(row, schedule)).line not in lines:
                    lines.add(order.line)
                    yield label, order

    both = zip_longest(printed(iter(ours)), printed(_llvms(row.name, scheduled, compiler)))
    yield from filter(None, chain.from_iterable(both))


def _llvms(
    name: str, scheduled: ScheduledShard, compiler: Compiler
) -> Iterator[tuple[str, FunctionSchedule]]:
    evaluation = scheduled.searches[name]
    for strategy in _STRATEGIES:
        staged = attempt(
            scheduled.shard, partial(compiler.other_schedule, strategy), is_optional=True
        )
        if not isinstance(staged, LlvmError) and name in staged:
            with suppress(InputError):
                theirs = parse_function(staged[name].document, scheduled.scheduler.instructions)
                order = matched_order(evaluation.analysis.function, theirs)
                yield f"like LLVM's {strategy}", evaluation.search().like(order)


def _code(compiled: Compiled, name: str) -> tuple[str, ...]:
    function = compiled.function(name)
    return tuple(_INSTRUCTION.findall(function.assembly)) if function else ()


def _has_a_chance(candidate: Candidate, row: Row) -> bool:
    ours, theirs = candidate.figures.launch, row.llvm.launch if row.llvm else None
    is_hopeless = ours and theirs and ours.seconds > _HOPELESS * theirs.seconds
    return candidate.figures.can_launch is not False and not is_hopeless
