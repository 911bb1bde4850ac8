"""`best` under `--verify`: the allocator decides among each function's candidates.

A round is one llc run, in which every function that is still undecided tries its next candidate.
"""

from time import process_time

from scheduler_core.errors import SelfCheckError
from scheduler_core.evaluation import Evaluation, Schedule
from scheduler_core.mir.module import Document
from scheduler_core.results import Allocated
from scheduler_core.strategies.plan import Plan
from worker.compiler import Compiler
from worker.errors import LlvmError
from worker.failures import fail_row
from worker.gains import is_gain
from worker.schedule import ScheduledShard


class Tournament:
    def __init__(self, scheduled: ScheduledShard, compiler: Compiler) -> None:
        self._scheduled = scheduled
        self._compiler = compiler
        self._entrants: dict[str, Evaluation] = dict(scheduled.contestants)
        self._seconds = dict.fromkeys(self._entrants, 0.0)
        self._printed: dict[Plan, Document] = {}  # each candidate is checked and printed once

    def play(self, rivals: dict[str, tuple[Allocated, ...]]) -> None:
        """Replaces the rows and documents of `best`. `rivals` has LLVM's figures by function."""
        # The verifier is slow, but if the first round settles all, it is also the final compile.
        verified = True
        while candidates := self._next_candidates():
            module = self._scheduled.after("best", self._standing() | candidates)
            try:
                compiled = self._compiler.resume(module, verified=verified)
            except LlvmError as error:
                if error.failure != "llvm":
                    raise
                break  # the final compile meets the same refusal, and reports it
            verified = False
            for name in candidates:
                start = process_time()
                self._entrants[name].contest().report(compiled.figures(name))
                self._seconds[name] += process_time() - start
        for name, evaluation in self._entrants.items():
            self._settle(name, evaluation, rivals.get(name, ()))

    def _next_candidates(self) -> dict[str, Document]:
        candidates = {}
        for name, evaluation in list(self._entrants.items()):
            start = process_time()
            try:
                plan = evaluation.contest().candidate()
                if plan is not None:
                    candidates[name] = self._document(plan)
            except SelfCheckError as error:
                rows = self._scheduled.rows[name]
                rows["best"] = fail_row(rows["best"], str(error), error.failure)
                del self._entrants[name]
            self._seconds[name] += process_time() - start
        return candidates

    def _standing(self) -> dict[str, Document]:
        entrants = self._entrants.items()
        return {name: self._document(each.contest().winner) for name, each in entrants}

    def _document(self, plan: Plan) -> Document:
        if plan not in self._printed:
            self._printed[plan] = Schedule(plan).document()
        return self._printed[plan]

    def _settle(self, name: str, evaluation: Evaluation, rivals: tuple[Allocated, ...]) -> None:
        figures = evaluation.contest().figures
        if figures is None:
            return
        old = self._scheduled.rows[name]["best"]
        improved = bool(rivals) and all(is_gain(old, rival, figures) for rival in rivals)
        row = evaluation.settle(
            figures, improved, old.timing.schedule_seconds + self._seconds[name]
        )
        self._scheduled.replace(row, evaluation.after("best"))
