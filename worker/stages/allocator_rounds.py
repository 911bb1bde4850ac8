"""`best` under `--verify`: the allocator decides among each function's candidates.

A round is one llc run, in which every function that is still undecided tries its next candidate.
"""

from functools import partial
from time import process_time

from msgspec.structs import replace

from scheduler_core.driver.evaluation import Evaluation
from scheduler_core.errors import SelfCheckError
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.parser import parse_function
from scheduler_core.model.objective import is_gain, launched_waves, speed_of
from scheduler_core.results import Allocated
from scheduler_core.sched.schedule import FunctionSchedule
from worker.errors import LlvmError
from worker.llvm.compiler import Check
from worker.stages.attempts import attempt
from worker.stages.failures import fail_row
from worker.stages.routes import CompileRoute
from worker.stages.schedule import ScheduledShard


class AllocatorRounds:
    def __init__(self, scheduled: ScheduledShard, route: CompileRoute, check: Check) -> None:
        self._check = check
        self._scheduled = scheduled
        self._route = route
        self._undecided = {
            name: evaluation
            for name, evaluation in scheduled.searches.items()
            if not scheduled.left_to_llvm(scheduled.rows[name]["best"])
        }
        self._seconds = dict.fromkeys(self._undecided, 0.0)

    def run(self, baselines: dict[str, tuple[Allocated, ...]], theirs: MirModule) -> None:
        """Replaces the rows and orders of `best`, given LLVM's figures and its schedules."""
        self._seed(baselines, theirs)
        while candidates := self._next_candidates():
            leaders = {name: each.search().best for name, each in self._undecided.items()}
            run = partial(self._route.compile, "best", leaders | candidates, self._check)
            compiled = attempt(self._scheduled.shard, run)
            if isinstance(compiled, LlvmError):
                break  # if the leader is refused too, the final compile reports it
            for name in candidates:
                start = process_time()
                self._undecided[name].search().report(
                    self._scheduled.clocks.figures(compiled, name)
                )
                self._seconds[name] += process_time() - start
        for name, evaluation in self._undecided.items():
            self._settle(name, evaluation, baselines.get(name, ()))
        for name in self._scheduled.searches.keys() - self._undecided.keys():
            row = self._scheduled.rows[name]["best"]
            if row.verdict and row.verdict.outcome == "improved":  # by forecast, and never compiled
                row.verdict = replace(row.verdict, outcome="open")

    def _seed(self, baselines: dict[str, tuple[Allocated, ...]], theirs: MirModule) -> None:
        for document in theirs.documents:
            if evaluation := self._undecided.get(document.name):
                start = process_time()
                function = parse_function(document, self._scheduled.scheduler.instructions)
                evaluation.search().seed(function, baselines[document.name][0])
                self._seconds[document.name] += process_time() - start

    def _next_candidates(self) -> dict[str, FunctionSchedule]:
        candidates = {}
        for name, evaluation in list(self._undecided.items()):
            start = process_time()
            try:
                schedule = evaluation.search().candidate()
                if schedule is not None:
                    schedule.verified()
                    candidates[name] = schedule
            except SelfCheckError as error:
                rows = self._scheduled.rows[name]
                rows["best"] = fail_row(rows["best"], str(error), error.failure)
                del self._undecided[name]
            self._seconds[name] += process_time() - start
        return candidates

    def _settle(self, name: str, evaluation: Evaluation, baselines: tuple[Allocated, ...]) -> None:
        figures = evaluation.search().figures
        if figures is None:
            return
        old = self._scheduled.rows[name]["best"]
        improved = bool(baselines) and all(
            is_gain(old, baseline, figures) for baseline in baselines
        )
        if self._scheduled.job.options.objective == "time" and baselines:
            improved &= speed_of(old, figures, baselines[0]) not in ("slower", "depends")
        reached = max((launched_waves(old, each) or 0 for each in baselines), default=0)
        seconds = old.timing.schedule_seconds + self._seconds[name]
        row = evaluation.settle(improved, reached, seconds)
        if row.status == "ok":
            self._scheduled.keep(row, evaluation.schedules["best"])
        else:
            self._scheduled.rows[name]["best"] = row
