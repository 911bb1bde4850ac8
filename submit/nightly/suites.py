"""A manifest's suites in turn. One that cannot run does not stop the others."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from scheduler_core.errors import InputError
from submit.compare.page import lay_out
from submit.compare.text import print_page
from submit.nightly.history import History, Night, open_history
from submit.nightly.index_page import FILE_NAME, render_index
from submit.nightly.manifest import read_manifest, request_for
from submit.nightly.navigation import link_nights
from submit.nightly.night import FinishedNight, run_night
from submit.output.delivery import tell_problems
from submit.report import Report
from submit.support.console import progress_bar, tell
from submit.support.defaults import DEFAULT_TABLE_ROWS
from submit.support.files import write_under
from submit.support.status import EXIT_BAD_INPUT, EXIT_FINDINGS, EXIT_NO_SERVICE, EXIT_OK
from worker.errors import ServiceError


class Suites:
    def __init__(
        self, path: Path, chosen: Sequence[str], redis: str | None, history: Path | None
    ) -> None:
        self._manifest = read_manifest(path)
        self._base = path.absolute().parent
        self._history = history or self._base / self._manifest.history
        self._redis = redis
        known = self._manifest.suites
        for name in chosen:
            if name not in known:
                raise InputError(f"{path}: no suite '{name}'; it has {', '.join(known)}")
        self._names = list(dict.fromkeys(chosen or known))
        if redis:
            from worker.service.store.address import parse_address

            parse_address(redis)  # refuse a bad one now, not after hours of work

    def run(self) -> int:
        """Runs each suite, and returns the highest exit status."""
        return self._each(self._run)

    def accept(self, reason: str) -> int:
        if not reason.strip():
            raise InputError("--accept needs a reason")
        return self._each(lambda name, history: self._accept(name, history, reason))

    def _each(self, action: Callable[[str, History], int]) -> int:
        statuses = []
        for name in self._names:
            try:
                with open_history(self._history / name) as history:
                    statuses.append(action(name, history))
            except (InputError, ServiceError) as error:
                tell(f"{name}: {error}")
                no_service = isinstance(error, ServiceError)
                statuses.append(EXIT_NO_SERVICE if no_service else EXIT_BAD_INPUT)
        return max(statuses)

    def _run(self, name: str, history: History) -> int:
        suite = self._manifest.suites[name]
        if suite.cluster and not self._redis:
            raise InputError("it runs on the cluster: give --redis URL or set GCNSCHED_REDIS")
        request = request_for(self._manifest, name, self._base, self._redis)
        with progress_bar() as progress:
            outcome = run_night(history, name, request, suite.gates, progress)
        try:
            self._publish(name, history, outcome.night, outcome.report)
        finally:
            history.prune(self._manifest.keep)
            _write_index(name, history)
            tell_problems(outcome.report.run)
            _print(name, history, outcome)
        if isinstance(outcome.comparison, str):
            raise InputError(outcome.comparison)
        return EXIT_FINDINGS if outcome.night.verdict == "bad" else EXIT_OK

    def _accept(self, name: str, history: History, reason: str) -> int:
        night = history.latest
        if night is None:
            raise InputError("no night has finished, so there is none to accept")
        report = history.results(night)
        if night.verdict == "bad":
            history.accept(night, reason)
        _write_index(name, history)
        print(f"{name}: {night.name} is the baseline")
        self._publish(name, history, night, report)
        return EXIT_OK

    def _publish(self, name: str, history: History, night: Night, report: Report) -> None:
        if self._redis:
            from worker.service.metrics.suites import NightFacts, publish_suite

            regressions = night.regressions if night.verdict == "bad" else 0
            served = self._manifest.url
            folder = (
                f"{served.rstrip('/')}/{quote(name)}"
                if served
                else history.folder.absolute().as_uri()
            )
            page = "compare.html" if night.basis else "report.html"
            facts = NightFacts(
                name=night.name,
                url=f"{folder}/{night.name}/{page}",
                stale_schedules=night.stale_schedules,
            )
            basis = self._manifest.suites[name].gates.basis
            publish_suite(
                self._redis, name, report.functions, regressions, night.finished, facts, basis
            )


def _write_index(name: str, history: History) -> None:
    link_nights(history)
    write_under(history.folder, FILE_NAME, render_index(name, history).encode())


def _print(name: str, history: History, outcome: FinishedNight) -> None:
    night, baseline = outcome.night, outcome.baseline
    against = f"against {baseline.name}" if baseline else "with no baseline yet"
    print(f"== {name}: {night.name} {against}", flush=True)
    if not isinstance(outcome.comparison, str):
        print_page(lay_out(outcome.comparison, DEFAULT_TABLE_ROWS))
    if night.stale_schedules:
        print(f"\nStored schedules that had gone stale: {night.stale_schedules}")
    if history.index.first_bad:
        open_since = set(history.index.first_bad.values())
        first = next(each for each in history.index.nights if each.name in open_since)
        print(f"\nFirst bad run: {first.name}, with LLVM {first.llvm_version}")
    print(f"Reports: {history.folder / night.name}\n", flush=True)
