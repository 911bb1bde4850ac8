"""Writes Grafana's dashboards with its Foundation SDK: `python -m tools.dashboards`."""

from pathlib import Path
from typing import Final

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueTextMode, LineInterpolation, StackingMode
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    Threshold,
    ThresholdsMode,
    VariableOption,
    VariableRefresh,
)

FOLDER: Final = Path(__file__).parents[1] / "deploy" / "grafana" / "dashboards"
_SOURCE: Final = DataSourceRef(type_val="prometheus", uid="prometheus")
_SUITE: Final = '{suite=~"$suite"}'
_GROUP: Final = '{suite=~"$suite", mcpu=~"$mcpu", strategy=~"$strategy"}'
_BY_GROUP: Final = "{{suite}} {{mcpu}} {{strategy}}"
_NEEDS_FIGURES: Final = "Only suites of compiled code, or that run with verify, have these figures."
_LATE_SECONDS: Final = 26 * 3600


def _figure(
    title: str,
    query: str,
    *,
    width: int,
    legend: str = "",
    unit: str = "short",
    colours: tuple[str, ...] = ("blue",),
    step: float = 1,
) -> stat.Panel:
    """A second colour starts at `step`."""
    steps = [Threshold(value, colour) for value, colour in zip((None, step), colours, strict=False)]
    return (
        stat.Panel()
        .title(title)
        .span(width)
        .height(4)
        .datasource(_SOURCE)
        .unit(unit)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).legend_format(legend).instant())
    )


def _series(title: str, queries: dict[str, str], *, width: int = 12) -> timeseries.Panel:
    """A panel of time series. `queries` are by their legends."""
    panel = timeseries.Panel().title(title).span(width).height(8).datasource(_SOURCE).unit("short")
    for letter, (legend, query) in zip("ABC", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend))
    return panel


def _nightly(title: str, queries: dict[str, str]) -> timeseries.Panel:
    return _series(title, queries).line_interpolation(LineInterpolation.STEP_AFTER)


def _stacked(panel: timeseries.Panel) -> timeseries.Panel:
    return panel.stacking(common.StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(50)


def _board(
    uid: str, title: str, panels: list[stat.Panel | timeseries.Panel]
) -> dashboard.Dashboard:
    board = dashboard.Dashboard(f"gcnsched: {title}").uid(f"gcnsched-{uid}").tags(["gcnsched"])
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return board


def quality() -> dashboard.Dashboard:
    def of_suite(title: str, query: str, unit: str = "short", step: float = 1) -> stat.Panel:
        colours = "green", "red"
        return _figure(
            title,
            query + _SUITE,
            width=5,
            legend="{{suite}}",
            unit=unit,
            colours=colours,
            step=step,
        )

    def metric(name: str) -> str:
        return f"gcnsched_suite_{name}{_GROUP}"

    by_waves = f"sum by (waves, figures) ({metric('kernels')})"
    page = dashboard.DashboardLink("Open the night's page").url("${__field.labels.url:raw}")
    night = _figure(
        "Last night", f"gcnsched_suite_night_info{_SUITE}", width=4, legend="{{suite}} {{night}}"
    )
    board = _board(
        "quality",
        "code quality over time",
        [
            night.text_mode(BigValueTextMode.NAME).data_links([page.target_blank(True)]),
            of_suite("Regressions in the last run", "gcnsched_suite_regressions"),
            of_suite("Failed functions in the last run", "gcnsched_suite_failed"),
            of_suite("Stale schedules", "gcnsched_suite_stale_schedules"),
            of_suite(
                "Age of the last run",
                "time() - gcnsched_suite_finished_timestamp_seconds",
                "s",
                _LATE_SECONDS,
            ),
            _nightly(
                "Modelled clocks for each wave",
                {_BY_GROUP + " {{loads}}": metric("modelled_clocks")},
            ).description(
                "The geometric mean over kernels, if loads hit the cache and if they go to memory. "
                "No GPU measured it."
            ),
            _nightly(
                "Scratch for each lane, over all kernels", {_BY_GROUP: metric("scratch_bytes")}
            ).unit("bytes"),
            _nightly(
                "Mean waves per kernel", {_BY_GROUP + " ({{figures}})": metric("mean_waves")}
            ).description(
                "Allocated figures come from llc. Estimated ones come from the pressure before "
                "register allocation."
            ),
            _stacked(
                _nightly(
                    "Kernels by waves",
                    {"{{waves}} waves ({{figures}})": by_waves},
                )
            ),
            _nightly(
                "Spilled registers",
                {
                    f"{_BY_GROUP} VGPRs": metric("spilled_vgprs"),
                    f"{_BY_GROUP} SGPRs": metric("spilled_sgprs"),
                },
            ).description(_NEEDS_FIGURES),
            _nightly("Functions that spill", {_BY_GROUP: metric("spilling_functions")}).description(
                _NEEDS_FIGURES
            ),
            _nightly("Measured time of a launch", {_BY_GROUP: metric("measured_seconds")})
            .unit("s")
            .description("The geometric mean over kernels, for suites that have a trace."),
            _nightly("Regressions", {"{{suite}}": f"gcnsched_suite_regressions{_SUITE}"}),
            _nightly(
                "Functions in the suite",
                {
                    "{{suite}}": f"gcnsched_suite_functions{_SUITE}",
                    "{{suite}} failed": f"gcnsched_suite_failed{_SUITE}",
                },
            ),
        ],
    )
    for label, source in (("suite", "functions"), ("mcpu", "kernels"), ("strategy", "kernels")):
        board.with_variable(
            dashboard.QueryVariable(label)
            .datasource(_SOURCE)
            .query(f"label_values(gcnsched_suite_{source}, {label})")
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
            .multi(True)
            .include_all(True)
            .all_value(".*")
            .current(VariableOption(text="All", value="$__all"))
        )
    return board.time("now-30d", "now").refresh("5m")


def service() -> dashboard.Dashboard:
    def rate(name: str) -> str:
        return f"rate(gcnsched_{name}[$__rate_interval])"

    def increase(name: str) -> str:
        return f"increase(gcnsched_{name}[$__rate_interval])"

    def total(name: str) -> str:
        return f"round(sum(increase(gcnsched_{name}[$__range])))"

    wanted, unwanted = ("red", "green"), ("green", "red")
    stages = f"sum by (stage, le) ({rate('stage_duration_seconds_bucket')})"
    panels: list[stat.Panel | timeseries.Panel] = [
        _figure(
            "Redis reachable", "gcnsched_redis_up", width=4, unit="bool_yes_no", colours=wanted
        ),
        _figure("Live workers", "gcnsched_workers", width=4, colours=wanted),
        _figure("Shards waiting", "gcnsched_queue_depth", width=4),
        _figure("Functions finished", total("functions_total"), width=4),
        _figure(
            "Functions failed", total('functions_total{outcome!="ok"}'), width=4, colours=unwanted
        ),
        _figure("PressureDiff mismatches", total("mismatches_total"), width=4, colours=unwanted),
        _series(
            "Functions per second, by outcome",
            {
                "{{outcome}}": f"sum by (outcome) ({rate('functions_total')})",
                "of them, from the cache": rate("cache_hits_total"),
            },
        ),
        _series(
            "Queue and slots",
            {
                "shards waiting": "gcnsched_queue_depth",
                "shards running": "gcnsched_shards_running",
                "slots": "gcnsched_worker_slots",
            },
        ),
        _series(
            "Stage time per shard, 95th percentile",
            {"{{stage}}": f"histogram_quantile(0.95, {stages})"},
        ).unit("s"),
        _stacked(
            _series(
                "Runners busy in each stage",
                {"{{stage}}": f"sum by (stage) ({rate('stage_duration_seconds_sum')})"},
            )
        ),
        _series(
            "Pressure queries per second",
            {
                "{{path}}": f"sum by (path) ({rate('pressure_queries_total')})",
                "checked": rate("pressure_checks_total"),
            },
            width=8,
        ),
        _series(
            "Lost work",
            {"leases expired": increase("retries_total"), "shards split": increase("splits_total")},
            width=8,
        ).description("A lease expires when its worker dies, freezes or is cut off."),
        _series(
            "Redis memory",
            {
                "used": "gcnsched_redis_memory_bytes",
                "result cache": "gcnsched_cache_bytes",
                "maxmemory": "gcnsched_redis_maxmemory_bytes",
            },
            width=8,
        ).unit("bytes"),
    ]
    return _board("service", "service health", panels).time("now-12h", "now").refresh("30s")


def dashboards() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    return {
        FOLDER / f"{make.__name__}.json": encoder.encode(make().build()) + "\n"
        for make in (quality, service)
    }


if __name__ == "__main__":
    for path, text in dashboards().items():
        path.write_text(text)
