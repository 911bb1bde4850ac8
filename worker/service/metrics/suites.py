"""The last run of each named suite, kept in Redis for the exporter."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Final

import msgspec
from msgspec import Struct

from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Allocated, Row
from worker.protocol import FORMAT
from worker.service.store.address import parse_address
from worker.service.store.connection import Connection, connect

_KEY: Final = "gcnsched:suites"


class Quality(Struct, kw_only=True):
    """The rows of one GPU and strategy. Spills are known only where llc gave the figures."""

    mcpu: str
    strategy: str
    allocated: bool  # the figures are llc's, not estimates
    kernels_by_waves: list[tuple[int, int]]
    spilling_functions: int
    spilled_vgprs: int
    spilled_sgprs: int


class SuiteRun(Struct, kw_only=True):
    format: int = FORMAT
    finished: float  # Unix time
    functions: int
    failed: int
    mismatches: int
    regressions: int
    quality: list[Quality]


def publish_suite(
    url: str, name: str, rows: Iterable[Row], regressions: int, finished: float
) -> None:
    """Replace the suite's last run. Raises InputError for a bad URL, else ServiceError."""
    with closing(connect(parse_address(url))) as connection:
        _store(connection, name, _summarise(list(rows), regressions, finished))


def note_suite_run(connection: Connection, name: str, rows: list[Row], finished: float) -> None:
    """For a run that was compared with nothing: it clears no regression, and hides no later run."""
    last = read_suites(connection).get(name)
    if last is None or last.finished < finished:
        _store(connection, name, _summarise(rows, last.regressions if last else 0, finished))


def read_suites(connection: Connection) -> dict[str, SuiteRun]:
    """Every suite that this release can read."""
    with connection.commands() as client:
        stored = client.hgetall(_KEY)
    suites = {}
    for name, data in stored.items():
        with suppress(msgspec.DecodeError):
            suites[name.decode(errors="replace")] = msgspec.msgpack.decode(data, type=SuiteRun)
    return {name: suite for name, suite in suites.items() if suite.format <= FORMAT}


def _store(connection: Connection, name: str, run: SuiteRun) -> None:
    with connection.commands() as client:
        client.hset(_KEY, name, msgspec.msgpack.encode(run))


def _summarise(rows: list[Row], regressions: int, finished: float) -> SuiteRun:
    groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if row.status == "ok":
            groups[row.mcpu, row.strategy].append(row)
    return SuiteRun(
        finished=finished,
        functions=len(rows),
        failed=sum(row.status == "failed" for row in rows),
        mismatches=sum(row.failure == "mismatch" for row in rows),
        regressions=regressions,
        quality=[_quality(*key, group) for key, group in sorted(groups.items())],
    )


def _quality(mcpu: str, strategy: str, rows: list[Row]) -> Quality:
    finals = [figures for row in rows if (figures := _allocated(row))]
    waves = Counter(_waves(row, allocated=bool(finals)) for row in rows if row.kernel)
    return Quality(
        mcpu=mcpu,
        strategy=strategy,
        allocated=bool(finals),
        kernels_by_waves=sorted((count, kernels) for count, kernels in waves.items() if count),
        spilling_functions=sum(bool(final.vgpr_spills or final.sgpr_spills) for final in finals),
        spilled_vgprs=sum(final.vgpr_spills or 0 for final in finals),
        spilled_sgprs=sum(final.sgpr_spills or 0 for final in finals),
    )


def _allocated(row: Row) -> Allocated | None:
    return row.llvm if row.is_built else row.final


def _waves(row: Row, *, allocated: bool) -> int | None:
    """One distribution never mixes llc's figures with estimates."""
    if allocated:
        figures = _allocated(row)
        return launched_waves(row, figures) if figures else None
    return row.occupancy.achieved if row.occupancy else None
