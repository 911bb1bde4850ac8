"""`gcnsched submit`: from its options to a request."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from click import Choice, IntRange, argument, command, option

from scheduler_core.errors import InputError
from scheduler_core.options import (
    STRATEGIES,
    HintThresholds,
    Objective,
    Options,
    PressureDiffMode,
    Strategy,
)
from scheduler_core.results import Route
from submit.commands import options as shared
from worker.protocol import Job

if TYPE_CHECKING:
    from submit.output.delivery import Outputs
    from submit.run.request import Request

_JOB = Job()
_OPTIONS = _JOB.options
_HINTS = _OPTIONS.hint_thresholds


@command()
@argument(
    "inputs",
    nargs=-1,
    required=True,
    metavar="INPUT...",
    help="Libraries, objects, builds, sources, bitcode, IR or MIR; folders or globs; - is stdin.",
)
@shared.mcpus
@option(
    "--strategy",
    multiple=True,
    metavar="NAME[,NAME]",
    help=f"{', '.join(STRATEGIES)}. Default: the first.",
)
@option("--function", metavar="REGEX", help="Only functions whose symbol has a match.")
@shared.dynamic_lds
@shared.workgroup_size
@shared.grid
@shared.arguments
@shared.compiler
@shared.compile_flags
@shared.triton
@shared.measured
@shared.optimise
@shared.opt_level
@option("--verify", is_flag=True, help="Compile with llc for figures after register allocation.")
@shared.llc
@shared.llc_arg
@shared.route
@option("--mfma-shadow", is_flag=True, help="With --verify: fill MFMA shadows after allocation.")
@option(
    "--objective",
    type=Choice(get_args(Objective)),
    default=_OPTIONS.objective,
    help="What `best` puts first.",
)
@option(
    "--effort",
    type=IntRange(1, 1000),
    default=_OPTIONS.effort,
    metavar="N",
    help="The work budget of `best`.",
)
@option(
    "--pressure-diff",
    type=Choice(get_args(PressureDiffMode)),
    default=_OPTIONS.pressure_diff,
    help="Which pressure queries PressureDiff answers.",
)
@option("--expensive-checks", is_flag=True, help="Check each such answer against the full tracker.")
@option("--keep-hints", is_flag=True, help="Trust the hint attributes in MIR input.")
@option(
    "--membound-threshold",
    type=shared.COUNT,
    default=_HINTS.memory_bound_percent,
    metavar="PERCENT",
    help="Memory-bound above this share.",
)
@option(
    "--limit-wave-threshold",
    type=shared.COUNT,
    default=_HINTS.wave_limiter_percent,
    metavar="PERCENT",
    help="Wave-limited above this share.",
)
@option(
    "--indirect-access-weight",
    type=shared.COUNT,
    default=_HINTS.indirect_access_weight,
    metavar="N",
    help="Weight of an indirect access.",
)
@option(
    "--large-stride-weight",
    type=shared.COUNT,
    default=_HINTS.large_stride_weight,
    metavar="N",
    help="Weight of a large-stride access.",
)
@option(
    "--large-stride-threshold",
    type=shared.COUNT,
    default=_HINTS.large_stride_bytes,
    metavar="BYTES",
    help="A stride is large above this.",
)
@shared.json
@shared.html
@shared.emit_mir
@shared.emit_asm
@shared.emit_schedules
@shared.prune
@shared.reproducers
@shared.top
@shared.jobs
@shared.time_limit
@option(
    "--memory-limit",
    type=IntRange(128, 1 << 31),
    default=_JOB.memory_limit_mib,
    metavar="MIB",
    help="For each runner and each llc.",
)
@option(
    "--shard-cost",
    type=IntRange(0),
    metavar="LINES",
    help="Shard size; 0 is the smallest. Default: by module.",
)
@shared.no_cache
@shared.cache_dir
@option(
    "--redis", envvar=shared.REDIS_VARIABLE, metavar="URL", help="Run on the workers of this Redis."
)
@option("--detach", is_flag=True, help="With --redis: print the run's id and return.")
@option("--suite", metavar="NAME", help="With --redis: publish metrics under this name.")
def submit(detach: bool, **options: Any) -> int:
    """Schedule every function, and report its occupancy and what limits it."""
    request, outputs = request_of(**options)
    return _detach(request, outputs) if detach else _wait(request, outputs)


def request_of(
    inputs: tuple[str, ...],
    mcpu: tuple[str, ...],
    strategy: tuple[str, ...],
    function: str | None,
    dynamic_lds: shared.Launches,
    workgroup_size: shared.Launches,
    grid: shared.Launches,
    arguments: shared.Launches,
    compiler: str | None,
    compile_flags: tuple[str, ...],
    triton: Path | None,
    measured: tuple[Path, ...],
    optimise: bool,
    opt_level: int | None,
    verify: bool,
    llc: Path | None,
    llc_arg: tuple[str, ...],
    route: Route | None,
    mfma_shadow: bool,
    objective: Objective,
    effort: int,
    pressure_diff: PressureDiffMode,
    expensive_checks: bool,
    keep_hints: bool,
    membound_threshold: int,
    limit_wave_threshold: int,
    indirect_access_weight: int,
    large_stride_weight: int,
    large_stride_threshold: int,
    json: Path | None,
    html: Path | None,
    emit_mir: Path | None,
    emit_asm: Path | None,
    emit_schedules: Path | None,
    prune: bool,
    reproducers: Path | None,
    top: int,
    jobs: int | None,
    time_limit: float,
    memory_limit: int,
    shard_cost: int | None,
    no_cache: bool,
    cache_dir: Path | None,
    redis: str | None,
    suite: str | None,
) -> tuple["Request", "Outputs"]:
    from submit.output.delivery import Outputs
    from submit.run.collect import Destinations
    from submit.run.request import Request, default_strategies

    job = Job(
        options=Options(
            strategies=_strategies(strategy) or default_strategies(emit_schedules is not None),
            pressure_diff=pressure_diff,
            expensive_checks=expensive_checks,
            keep_hints=keep_hints,
            hint_thresholds=HintThresholds(
                memory_bound_percent=membound_threshold,
                wave_limiter_percent=limit_wave_threshold,
                indirect_access_weight=indirect_access_weight,
                large_stride_weight=large_stride_weight,
                large_stride_bytes=large_stride_threshold,
            ),
            objective=objective,
            effort=effort,
        ),
        verify=verify or bool(emit_asm or emit_schedules),
        mfma_shadow=mfma_shadow,
        emit_mir=emit_mir is not None,
        emit_asm=emit_asm is not None,
        llc_args=llc_arg,
        time_limit_seconds=time_limit,
        memory_limit_mib=memory_limit,
    )
    for flag, given in (("--mfma-shadow", mfma_shadow), ("--route", route)):
        if given and not job.verify:
            raise InputError(f"{flag} needs --verify")
    if suite is not None and not suite.isprintable():
        raise InputError(f"--suite: {suite!a} is not printable UTF-8, which a metric's label needs")
    if emit_schedules and (route == "mir" or "best" not in job.options.strategies):
        raise InputError("--emit-schedules needs --strategy best, and the plug-in's route")
    request = Request(
        inputs=inputs,
        input_options=shared.input_options(
            shared.listed("--mcpu", mcpu),
            (*dynamic_lds, *workgroup_size, *grid, *arguments),
            optimise,
            opt_level,
            compiler,
            compile_flags,
            triton,
            measured,
        ),
        function=function,
        job=job,
        llc=llc,
        route=route,
        jobs=jobs,
        redis=redis or None,
        use_cache=not no_cache,
        cache_dir=cache_dir,
        shard_cost=shard_cost,
        suite=suite,
        destinations=Destinations(
            mir=emit_mir,
            asm=emit_asm,
            reproducers=reproducers,
            schedules=emit_schedules,
            prunes=prune,
        ),
    )
    # Unwind as for Ctrl-C, so that no draft of an output file stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    outputs = Outputs(
        json=json,
        html=html,
        destinations=request.destinations,
        table_rows=top,
        use_cache=not no_cache,
        cache_dir=cache_dir,
    )
    return request, outputs


def _wait(request: "Request", outputs: "Outputs") -> int:
    from submit.output.delivery import check_outputs, deliver
    from submit.output.previous import moved_aside_on_error
    from submit.run.driver import run
    from submit.support.console import progress_bar

    check_outputs(outputs, request.inputs)
    with moved_aside_on_error(outputs.reports):
        with progress_bar() as progress:
            report = run(request, progress)
        if request.function is not None and not (report.functions or report.run.input_errors):
            raise InputError(f"--function: no function matches '{request.function}'")
    return deliver(report, outputs)


def _detach(request: "Request", outputs: "Outputs") -> int:
    from submit.output.delivery import tell_problems
    from submit.run.driver import detach

    if request.redis is None:
        raise InputError("--detach needs --redis")
    if outputs.json or outputs.html or request.destinations.prunes:
        raise InputError("--detach writes no files; give --json, --html and --prune to `results`")
    info = detach(request, request.redis)
    print(info.id)
    return tell_problems(info)


def _strategies(values: tuple[str, ...]) -> tuple[Strategy, ...]:
    names = shared.listed("--strategy", values)
    for name in names:
        if name not in STRATEGIES:
            raise InputError(f"--strategy: unknown '{name}'; choose from {', '.join(STRATEGIES)}")
    return cast(tuple[Strategy, ...], names)
