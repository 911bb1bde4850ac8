"""One night of one suite: run, compare with the baseline, and record."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from submit.compare.comparison import compare
from submit.compare.files import FORMATS, render
from submit.compare.gates import Gates
from submit.compare.model import Change, Comparison, Lone
from submit.nightly.history import RESULTS, History, Night
from submit.output.html.pages import render_report
from submit.report import Report, RunInfo, encode_report
from submit.run.driver import run
from submit.run.request import Request
from submit.support.console import Progress, tell

_MARKDOWN_ROWS: Final = 50


class Outcome(Struct, frozen=True):
    night: Night
    report: Report
    comparison: Comparison
    baseline: Night | None


def run_night(
    history: History, suite: str, request: Request, gates: Gates, progress: Progress
) -> Outcome:
    """Raises InputError or ServiceError, and then the baseline stays as it was."""
    if history.index.unfinished:
        tell(f"{suite}: resuming {history.index.unfinished}; finished functions are in the cache")
    name = history.begin()
    # The request has no suite, or the cluster would publish the run before it is compared.
    report = run(request, progress)
    report.run.suite = suite
    if not report.functions:
        raise InputError("; ".join(report.run.input_errors) or "its inputs define no such function")
    night = Night(
        name=name, finished=report.run.finished, llvm_version=report.run.llvm_version, verdict="bad"
    )
    files = {RESULTS: encode_report(report).decode(), "report.html": render_report(report)}
    baseline = history.baseline
    try:
        old = history.results(baseline) if baseline else Report(run=RunInfo(id=""), functions=[])
        comparison = compare(old, report, _steady(gates, history.latest))
    except InputError as error:
        history.record(night, files, history.index.first_bad)
        raise InputError(f"no comparison: {error}; --accept makes {name} the baseline") from error
    first_bad = dict(_date_regressions(comparison, history.index.first_bad, name))
    night.basis, night.regressions = comparison.basis, comparison.regressions
    night.verdict = "bad" if comparison.regressions else "good"
    files |= {f"compare.{form}": render(comparison, form, _MARKDOWN_ROWS) for form in FORMATS}
    history.record(night, files, first_bad)
    return Outcome(night, report, comparison, baseline)


def _steady(gates: Gates, latest: Night | None) -> Gates:
    """A regression must not clear because `auto` has turned to other figures."""
    if gates.figures == "auto" and latest and latest.verdict == "bad" and latest.basis == "final":
        return replace(gates, figures="final")
    return gates


def _date_regressions(
    comparison: Comparison, first_bad: dict[str, str], tonight: str
) -> Iterator[tuple[str, str]]:
    """Set each regression's first bad night, and yield it under the regression's key."""
    items: list[Change | Lone] = [*comparison.hurt, *comparison.added]
    for item in items:
        if item.regression:
            key = _key(item)
            item.since = first_bad.get(key, tonight)
            yield key, item.since
    for error in comparison.input_errors if comparison.regressions else ():
        yield error, first_bad.get(error, tonight)


def _key(item: Change | Lone) -> str:
    """By its name in the baseline, which a later rename leaves alone."""
    if isinstance(item, Lone):
        return " ".join((item.module, item.name, item.mcpu))
    return " ".join((item.old_module, item.old_name, item.mcpu, item.strategy))
