"""Prometheus metrics, read from Redis at each scrape. No label names a function."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Final, get_args

from prometheus_client import start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector, CollectorRegistry
from prometheus_client.utils import floatToGoString

from scheduler_core.errors import InputError
from scheduler_core.results import Failure
from worker.errors import ServiceError
from worker.service.metrics.suites import SuiteRun, read_suites
from worker.service.store.connection import Connection
from worker.service.store.snapshot import ServiceSnapshot, take_snapshot
from worker.service.store.tally import BUCKET_SECONDS

# Every series starts at zero, since increase() cannot see a counter's first appearance.
_OUTCOMES: Final = ("ok", *get_args(Failure))
_STAGES: Final = ("lower", "parse", "schedule", "emit", "verify")
_PLAIN_COUNTERS: Final = {
    "cache_hits": ("cache_hits", "Rows that came from the result cache."),
    "retries": ("retries", "Shards offered again because their lease expired."),
    "splits": ("splits", "Shards split because they kept losing their worker."),
    "pressure_checks": ("queries_checked", "PressureDiff answers held against the tracker."),
    "mismatches": ("functions:mismatch", "Rows where PressureDiff and the tracker disagreed."),
}
_SUITE_GAUGES: Final = {
    "finished_timestamp_seconds": ("finished", "When the suite's last run finished."),
    "functions": ("functions", "Rows of the suite's last run."),
    "failed": ("failed", "Failed rows of the suite's last run."),
    "mismatches": ("mismatches", "Rows of the suite's last run with a PressureDiff mismatch."),
    "regressions": ("regressions", "Regressions of the suite's last run against its baseline."),
}
_SPILL_GAUGES: Final = {
    "spilling_functions": "Functions that spill after register allocation.",
    "spilled_vgprs": "VGPRs spilled, over all functions.",
    "spilled_sgprs": "SGPRs spilled, over all functions.",
}

_log = logging.getLogger(__name__)


def serve(connection: Connection, host: str, port: int) -> None:
    """Serves the metrics until a signal handler raises."""
    registry = CollectorRegistry()
    registry.register(ServiceCollector(connection))
    try:
        server, thread = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    _log.info("serving http://%s:%d/metrics", host, server.server_port)
    thread.join()


class ServiceCollector(Collector):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def collect(self) -> Iterator[Metric]:
        try:
            snapshot = take_snapshot(self._connection)
            memory = self._connection.memory()
            suites = read_suites(self._connection)
        except ServiceError:
            yield _redis_up(0)
            return
        yield _redis_up(1)
        yield from _gauges(snapshot, memory.used, memory.limit)
        yield from _counters(Counter(snapshot.counters))
        yield _stage_durations(Counter(snapshot.counters))
        yield from _suite_totals(suites)
        yield from _suite_nights(suites)
        yield from _suite_quality(suites)


def _redis_up(value: int) -> Metric:
    return GaugeMetricFamily("gcnsched_redis_up", "Whether this scrape reached Redis.", value)


def _gauges(snapshot: ServiceSnapshot, used_bytes: int, max_bytes: int) -> Iterator[Metric]:
    for name, meaning, value in (
        ("queue_depth", "Shards that wait for a worker.", snapshot.shards_waiting),
        ("shards_running", "Shards under a lease.", snapshot.shards_running),
        ("workers", "Live workers.", len(snapshot.workers)),
        ("worker_slots", "Runners of live workers.", sum(w.slots for w in snapshot.workers)),
        ("cache_bytes", "Size of the result cache.", snapshot.counters["cache_bytes"]),
        ("redis_memory_bytes", "Memory that Redis uses.", used_bytes),
        ("redis_maxmemory_bytes", "Redis's maxmemory; 0 if it has none.", max_bytes),
    ):
        yield GaugeMetricFamily(f"gcnsched_{name}", meaning, value)


def _counters(counters: Counter[str]) -> Iterator[Metric]:
    functions = CounterMetricFamily(
        "gcnsched_functions", "Rows finished: ok, or the kind of failure.", labels=["outcome"]
    )
    for outcome in _OUTCOMES:
        functions.add_metric([outcome], counters[f"functions:{outcome}"])
    yield functions
    queries = CounterMetricFamily(
        "gcnsched_pressure_queries", "Pressure queries, by what answered them.", labels=["path"]
    )
    for path in ("diff", "tracker"):
        queries.add_metric([path], counters[f"queries:{path}"])
    yield queries
    for name, (counter, meaning) in _PLAIN_COUNTERS.items():
        yield CounterMetricFamily(f"gcnsched_{name}", meaning, counters[counter])


def _stage_durations(counters: Counter[str]) -> Metric:
    family = HistogramMetricFamily(
        "gcnsched_stage_duration_seconds", "Time that one shard spent in a stage.", labels=["stage"]
    )
    seen = {name.split(":")[1] for name in counters if name.startswith("stage_seconds:")}
    bounds = [floatToGoString(bound) for bound in BUCKET_SECONDS]  # type: ignore[no-untyped-call]
    for stage in sorted(seen.union(_STAGES)):
        totals = accumulate(counters[f"stage_bucket:{stage}:{i}"] for i in range(len(bounds)))
        buckets = list(zip(bounds, totals, strict=True))
        family.add_metric([stage], buckets, counters[f"stage_seconds:{stage}"])
    return family


def _suite_totals(suites: dict[str, SuiteRun]) -> Iterator[Metric]:
    for name, (field, meaning) in _SUITE_GAUGES.items():
        family = GaugeMetricFamily(f"gcnsched_suite_{name}", meaning, labels=["suite"])
        for suite, run in suites.items():
            family.add_metric([suite], getattr(run, field))
        yield family


def _suite_nights(suites: dict[str, SuiteRun]) -> Iterator[Metric]:
    pages = GaugeMetricFamily(
        "gcnsched_suite_night_info", "The suite's last night.", labels=["suite", "night", "url"]
    )
    stale = GaugeMetricFamily(
        "gcnsched_suite_stale_schedules", "Stored schedules that no longer fit.", labels=["suite"]
    )
    for suite, run in suites.items():
        pages.add_metric([suite, run.night.name, run.night.url], 1)
        stale.add_metric([suite], run.night.stale_schedules)
    yield pages
    yield stale


def _suite_quality(suites: dict[str, SuiteRun]) -> Iterator[Metric]:
    labels = ["suite", "mcpu", "strategy"]
    groups = [
        ([suite, group.mcpu, group.strategy], group)
        for suite, run in suites.items()
        for group in run.quality
    ]
    kernels = GaugeMetricFamily(
        "gcnsched_suite_kernels", "Kernels by waves per SIMD.", labels=[*labels, "figures", "waves"]
    )
    mean = GaugeMetricFamily(
        "gcnsched_suite_mean_waves", "Mean waves per SIMD of kernels.", labels=[*labels, "figures"]
    )
    clocks = GaugeMetricFamily(
        "gcnsched_suite_modelled_clocks",
        "Modelled clocks for each wave: the geometric mean over kernels.",
        labels=[*labels, "loads"],
    )
    scratch = GaugeMetricFamily(
        "gcnsched_suite_scratch_bytes", "Scratch for each lane, over all kernels.", labels=labels
    )
    measured = GaugeMetricFamily(
        "gcnsched_suite_measured_seconds",
        "Measured time of one launch: the geometric mean over kernels.",
        labels=labels,
    )
    for values, group in groups:
        if group.measured_seconds is not None:
            measured.add_metric(values, group.measured_seconds)
        scratch.add_metric(values, group.scratch_bytes)
        for loads, mean_clocks in group.clocks.items():
            clocks.add_metric([*values, loads], mean_clocks)
        figures = "allocated" if group.allocated else "estimated"
        for waves, count in group.kernels_by_waves:
            kernels.add_metric([*values, figures, str(waves)], count)
        if total := sum(count for _, count in group.kernels_by_waves):
            all_waves = sum(waves * count for waves, count in group.kernels_by_waves)
            mean.add_metric([*values, figures], all_waves / total)
    yield from (kernels, mean, clocks, measured, scratch)
    for field, meaning in _SPILL_GAUGES.items():
        family = GaugeMetricFamily(f"gcnsched_suite_{field}", meaning, labels=labels)
        for values, group in groups:
            if group.allocated:
                family.add_metric(values, getattr(group, field))
        yield family
