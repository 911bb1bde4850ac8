"""Take each function of a lowered shard through the core; one that raises fails alone."""

import traceback
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Final

from scheduler_core.analysis.compiler_aliasing import CompilerAliasing
from scheduler_core.driver.evaluation import Evaluation
from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.errors import InputError, MirError
from scheduler_core.mir.module import Document, MirModule
from scheduler_core.mir.resume.losses import known_losses, unfit_note
from scheduler_core.options import Strategy
from scheduler_core.results import Failure, Row
from scheduler_core.sched.schedule import FunctionSchedule
from worker.errors import WorkFailed
from worker.llvm.flags import turns_off_alias_analysis
from worker.llvm.toolchain import Toolchain
from worker.plugin.remarks import Identity
from worker.process.diagnose import announce_function
from worker.protocol import Job, Shard
from worker.stages.clocks import KernelClocks
from worker.stages.failures import failed_rows
from worker.stages.faults import Faults
from worker.tables.provide import tables_for_shard

_MOST_SHARED_CAUSES: Final = 3
# llc's verifier takes about four bytes for each pair of a block and a virtual register.
_MOST_TO_VERIFY: Final = 1 << 26


class ScheduledShard:
    """A shard's rows and, if the job compiles or emits them, its functions in their new order.

    Carried callees have rows and orders here too: a caller's registers include theirs.
    `identities` are those that the plug-in gave the functions, on its route.
    """

    def __init__(
        self,
        shard: Shard,
        job: Job,
        module: MirModule,
        identities: dict[str, Identity],
        toolchain: Toolchain,
    ) -> None:
        self.shard = shard
        self.job = job
        self.owned = shard.functions
        self.rows: dict[str, dict[str, Row]] = {}  # by function, then by strategy
        self.searches: dict[str, Evaluation] = {}  # whose `best` awaits the allocator
        self.clocks = KernelClocks()
        self.too_large_to_verify: list[str] = []
        self.unfit_to_ship: set[str] = set()  # whatever `best` has gained; their notes say why
        self._before: dict[str, Document] = {}
        self._after: dict[tuple[str, str], Document] = {}
        self._identities = identities
        self._steps: dict[tuple[str, str], str] = {}
        self._keeps_documents = job.emit_mir or (job.verify and shard.route == "mir")
        self._faults = Faults()
        self._module = module
        try:
            self.scheduler = ModuleScheduler(
                self._module,
                module=shard.module,
                target=shard.target,
                options=job.options,
                user_hints=shard.user_hints if shard.kind == "ir" else None,
                tables=tables_for_shard(shard, self._module, toolchain),
                launches=shard.launches,
            )
        except MemoryError:
            raise
        except Exception as error:
            raise WorkFailed(*self._explain(error)) from error

    def schedule(self) -> None:
        owned = set(self.owned)
        for document in self._module.documents:
            if document.name in owned or self.job.verify or self.job.emit_mir:
                announce_function(document.name)
                self._schedule_function(document)
        announce_function("")
        for name in owned - self.rows.keys():
            cause = f"LLVM removed this function; it may need features that {self.shard.mcpu} lacks"
            is_kernel = any(name in unit.kernels for unit in self.shard.units)
            self._fail(name, cause, "llvm" if is_kernel else "removed")

    @property
    def documents(self) -> list[Document]:
        """As LLVM gave them."""
        return self._module.documents

    def ok_rows(self, strategy: Strategy) -> list[Row]:
        """Those of the shard's own functions."""
        rows = (self.rows[name][strategy] for name in self.owned)
        return [row for row in rows if row.status == "ok"]

    def all_ok_rows(self) -> list[Row]:
        return [row for strategy in self.job.options.strategies for row in self.ok_rows(strategy)]

    def before(self) -> MirModule:
        return self.scheduler.assemble(list(self._before.values()))

    def after(self, strategy: Strategy, instead: dict[str, Document] | None = None) -> MirModule:
        """A function that failed keeps its input order, so that the module stays whole."""
        ours = {name: self._after.get((name, strategy), old) for name, old in self._before.items()}
        return self.scheduler.assemble(list((ours | (instead or {})).values()))

    def schedules(
        self, strategy: Strategy, instead: Mapping[str, FunctionSchedule] | None = None
    ) -> dict[str, str]:
        """By function, its line of a schedule file. The others are left to LLVM's scheduler."""
        steps = {name: each for (name, of), each in self._steps.items() if of == strategy}
        steps |= {name: each.verified().steps() for name, each in (instead or {}).items()}
        return {name: f"{self._identities[name].start} {each}" for name, each in steps.items()}

    def left_to_llvm(self, row: Row) -> str | None:
        """Why the plug-in is not given the row's order, if it is not."""
        if self.shard.route == "mir":
            return None
        if row.name not in self._identities:
            return "LLVM does not schedule this function, so neither does the plug-in"
        if row.strategy == "best" and not row.kernel:
            # Its callers are allocated around the registers that it uses.
            return "left to LLVM's scheduler, since its order would change the code of its callers"
        return None

    def keep(self, row: Row, schedule: FunctionSchedule) -> None:
        self.rows[row.name][row.strategy] = row
        if row.kernel and row.name in self._identities:
            row.identity = self._identities[row.name].start
        if self._keeps_documents:
            self._after[row.name, row.strategy] = schedule.document()
        if self.shard.route == "plugin" and not self.left_to_llvm(row):
            self._steps[row.name, row.strategy] = schedule.verified().steps()

    @cached_property
    def known_losses(self) -> dict[str, list[str]]:
        return known_losses(self._module)

    def warn_of_known_losses(self) -> None:
        for strategy in self.job.options.strategies:
            self.warn_unfit(strategy, self.known_losses)

    def warn_unfit(self, strategy: Strategy, causes: dict[str, list[str]]) -> None:
        """`causes` is by symbol. What concerns none of the shard's own functions concerns all."""
        shared = [
            f"{symbol}: {cause}" if symbol else cause
            for symbol in causes.keys() - set(self.owned)
            for cause in causes[symbol]
        ]
        for row in self.ok_rows(strategy):
            if own := causes.get(row.name, []) + sorted(shared)[:_MOST_SHARED_CAUSES]:
                row.notes += (unfit_note(own),)

    def _schedule_function(self, document: Document) -> None:
        name = document.name
        document.first_line = self.shard.first_lines.get(name, document.first_line)
        if self._keeps_documents:
            self._before[name] = document
        try:
            self._faults.strike(name)
            evaluation = self.scheduler.evaluate(document, self._aliasing(name))
            function = evaluation.analysis.function
            if len(function.blocks) * len(function.register_names) > _MOST_TO_VERIFY:
                self.too_large_to_verify.append(name)
            self.rows[name] = {row.strategy: row for row in evaluation.rows}
            if self._keeps_documents:
                self._before[name] = evaluation.before()
            for row in evaluation.rows:
                if row.status == "ok":
                    self.keep(row, evaluation.schedules[row.strategy])
            if self.job.verify and evaluation.rows[0].kernel:
                self.clocks.add(name, evaluation.timer().model)
            if self.job.verify and "best" in evaluation.schedules:
                self.searches[name] = evaluation
        except MemoryError:
            raise
        except Exception as error:
            self._fail(name, *self._explain(error))

    def _aliasing(self, name: str) -> CompilerAliasing:
        """The plug-in answers for the compile's own analysis, with all its flags."""
        if identity := self._identities.get(name):
            return CompilerAliasing(identity.swaps)
        return self.aliasing_by_flags

    @cached_property
    def aliasing_by_flags(self) -> CompilerAliasing:
        flags = (*self.shard.llvm_flags, *self.job.llc_args)
        return CompilerAliasing(uses_ir=not turns_off_alias_analysis(flags))

    def _fail(self, name: str, cause: str, failure: Failure) -> None:
        rows = failed_rows(self.shard, self.job, [name], cause, failure)
        self.rows[name] = {row.strategy: row for row in rows}

    def _explain(self, error: Exception) -> tuple[str, Failure]:
        if isinstance(error, MirError) and self.shard.kind == "ir":
            return f"cannot read the MIR that LLVM made: {error.cause}", "internal"
        if isinstance(error, InputError):
            return str(error), "input"
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        message = f"{type(error).__name__}: {error}".partition("\n")[0]
        return f"a bug in gcnsched: {message} ({place})", "internal"
