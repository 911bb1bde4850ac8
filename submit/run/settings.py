"""Puts what the trials of settings have found into the rows of their kernels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from scheduler_core.model.objective import is_gain
from scheduler_core.results import Advice, Candidate, Row
from scheduler_core.schedule_file import NO_ORDER
from scheduler_core.target.attributes import WAVES_PER_EU
from scheduler_core.versions import Versions
from submit.report import Place, place_of
from worker.protocol import Job, TrialResult
from worker.variants import Variant, spelling


def adopt_trials(rows: Sequence[Row], trials: Iterable[TrialResult], job: Job) -> dict[Place, str]:
    """Gives each row its best version, and returns the lines of those that have got a new one."""
    by_kernel: defaultdict[Place, list[TrialResult]] = defaultdict(list)
    for trial in trials:
        by_kernel[trial.module, trial.name, trial.mcpu].append(trial)
    lines = {}
    for row in rows if by_kernel else ():
        if row.tried and (own := _in_proposed_order(row, by_kernel[place_of(row)])):
            _note_trials(row, own, job)
            if winners := [each.winner for each in own if each.winner]:
                best = min(winners, key=lambda each: each.figures.launch_seconds or 0)
                _adopt(row, best)
                lines[place_of(row)] = best.schedule
    return lines


def _in_proposed_order(row: Row, trials: list[TrialResult]) -> list[TrialResult]:
    """Results arrive in any order, and after a resumed submission some may arrive twice."""
    found = (
        next((each for each in trials if each.tried[0].settings == proposal.settings), None)
        for proposal in row.tried
    )
    return list(filter(None, found))


def _note_trials(row: Row, trials: list[TrialResult], job: Job) -> None:
    results = [each for trial in trials for each in trial.tried]
    answered = [each.settings for each in results]
    row.tried = (*(each for each in row.tried if each.settings not in answered), *results)
    # A GPU has time for only so many. The stored line and the model's order keep their places.
    known = {each.schedule for each in row.candidates}
    offered = [each for trial in trials for each in trial.candidates if each.schedule not in known]
    offered.sort(key=lambda each: each.figures.launch_seconds or 0)
    # The model is least sure of a change in waves, so the fastest of those always has a place.
    of_waves = [each for each in offered if WAVES_PER_EU in (each.figures.settings or {})][:1]
    offered = [*of_waves, *(each for each in offered if each not in of_waves)]
    room = job.candidates // 2
    row.candidates = (*row.candidates[: job.candidates - len(offered[:room])], *offered[:room])


def _adopt(row: Row, winner: Candidate) -> None:
    versions = Versions(row)
    versions.replace_ours(winner.figures, winner.listing)
    if row.verdict and versions.compiler:
        outcome = row.verdict.outcome
        if is_gain(row, versions.compiler.figures, winner.figures):
            outcome = "improved"
        elif outcome == "improved":  # That was true of the order alone.
            outcome = "open"
        row.verdict = replace(row.verdict, speed="faster", outcome=outcome)
    row.advice = Advice(use="ours")
    # The user could write these into the IR. Triton's own options set other values, or are missing.
    if winner.schedule.endswith(f" {NO_ORDER}") and not row.is_tritons:
        attributes = (Variant("attribute", *e) for e in (winner.figures.settings or {}).items())
        words = (spelling(each, is_tritons=False) for each in attributes)
        row.advice = Advice(use="flag", attribute=" ".join(words))
