"""`best` under `--verify`: the allocator decides among each function's candidates.

A round is one llc run, in which every function that is still undecided tries its next candidate.
"""

from time import process_time

from scheduler_core.driver.evaluation import Evaluation
from scheduler_core.errors import SelfCheckError
from scheduler_core.mir.module import Document
from scheduler_core.model.objective import is_gain
from scheduler_core.results import Allocated
from worker.errors import LlvmError
from worker.llvm.compiler import Compiler
from worker.stages.failures import fail_row
from worker.stages.schedule import ScheduledShard


class AllocatorRounds:
    def __init__(self, scheduled: ScheduledShard, compiler: Compiler) -> None:
        self._scheduled = scheduled
        self._compiler = compiler
        self._undecided: dict[str, Evaluation] = dict(scheduled.searches)
        self._seconds = dict.fromkeys(self._undecided, 0.0)

    def run(self, baselines: dict[str, tuple[Allocated, ...]]) -> None:
        """Replaces the rows and documents of `best`. `baselines` has LLVM's figures by function."""
        # The verifier is slow, but if the first round settles all, it is also the final compile.
        verified = True
        while candidates := self._next_candidates():
            module = self._scheduled.after("best", self._best_documents() | candidates)
            try:
                compiled = self._compiler.resume(module, verified=verified)
            except LlvmError as error:
                if error.failure != "llvm":
                    raise
                break  # the final compile meets the same refusal, and reports it
            verified = False
            for name in candidates:
                start = process_time()
                self._undecided[name].search().report(compiled.figures(name))
                self._seconds[name] += process_time() - start
        for name, evaluation in self._undecided.items():
            self._settle(name, evaluation, baselines.get(name, ()))

    def _next_candidates(self) -> dict[str, Document]:
        candidates = {}
        for name, evaluation in list(self._undecided.items()):
            start = process_time()
            try:
                schedule = evaluation.search().candidate()
                if schedule is not None:
                    candidates[name] = schedule.document()
            except SelfCheckError as error:
                rows = self._scheduled.rows[name]
                rows["best"] = fail_row(rows["best"], str(error), error.failure)
                del self._undecided[name]
            self._seconds[name] += process_time() - start
        return candidates

    def _best_documents(self) -> dict[str, Document]:
        entrants = self._undecided.items()
        return {name: each.search().best.document() for name, each in entrants}

    def _settle(self, name: str, evaluation: Evaluation, baselines: tuple[Allocated, ...]) -> None:
        figures = evaluation.search().figures
        if figures is None:
            return
        old = self._scheduled.rows[name]["best"]
        improved = bool(baselines) and all(
            is_gain(old, baseline, figures) for baseline in baselines
        )
        row = evaluation.settle(
            figures, improved, old.timing.schedule_seconds + self._seconds[name]
        )
        self._scheduled.replace(row, evaluation.after("best"))
