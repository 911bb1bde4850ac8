"""`gcnsched submit`: from its options to a request."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Argument, Option

from scheduler_core.errors import InputError
from scheduler_core.options import (
    STRATEGIES,
    HintThresholds,
    Objective,
    Options,
    PressureDiffMode,
    Strategy,
)
from submit.commands import options as shared
from worker.messages import Job

if TYPE_CHECKING:
    from submit.outputs import Outputs
    from submit.run import Request

_JOB = Job()
_OPTIONS = _JOB.options
_HINTS = _OPTIONS.hint_thresholds


def register(app: typer.Typer) -> None:
    app.command()(submit)


def submit(
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT", help="Bitcode, IR or MIR files, folders or globs; - is stdin."),
    ],
    mcpu: Annotated[
        list[str] | None, Option(metavar="GPU[,GPU]", help="Default: the IR's target-cpu.")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="NAME[,NAME]", help=f"{', '.join(STRATEGIES)}. Default: the first."),
    ] = None,
    function: Annotated[
        str | None, Option(metavar="REGEX", help="Only functions whose symbol has a match.")
    ] = None,
    dynamic_lds: shared.DynamicLdsOption = None,
    optimise: shared.OptimiseOption = False,
    verify: Annotated[
        bool, Option("--verify", help="Compile with llc for figures after register allocation.")
    ] = False,
    llc: shared.LlcOption = None,
    llc_arg: shared.LlcArgOption = None,
    mfma_shadow: Annotated[
        bool, Option("--mfma-shadow", help="With --verify: fill MFMA shadows after allocation.")
    ] = False,
    objective: Annotated[Objective, Option(help="What `best` puts first.")] = _OPTIONS.objective,
    effort: Annotated[
        int, Option(min=1, max=1000, metavar="N", help="The work budget of `best`.")
    ] = _OPTIONS.effort,
    pressure_diff: Annotated[
        PressureDiffMode, Option(help="Which pressure queries PressureDiff answers.")
    ] = _OPTIONS.pressure_diff,
    expensive_checks: Annotated[
        bool, Option("--expensive-checks", help="Check each such answer against the full tracker.")
    ] = False,
    keep_hints: Annotated[
        bool, Option("--keep-hints", help="Trust the hint attributes in MIR input.")
    ] = False,
    membound_threshold: Annotated[
        int, Option(min=0, max=1 << 31, metavar="PERCENT", help="Memory-bound above this share.")
    ] = _HINTS.memory_bound_percent,
    limit_wave_threshold: Annotated[
        int, Option(min=0, max=1 << 31, metavar="PERCENT", help="Wave-limited above this share.")
    ] = _HINTS.wave_limiter_percent,
    indirect_access_weight: Annotated[
        int, Option(min=0, max=1 << 31, metavar="N", help="Weight of an indirect access.")
    ] = _HINTS.indirect_access_weight,
    large_stride_weight: Annotated[
        int, Option(min=0, max=1 << 31, metavar="N", help="Weight of a large-stride access.")
    ] = _HINTS.large_stride_weight,
    large_stride_threshold: Annotated[
        int, Option(min=0, max=1 << 31, metavar="BYTES", help="A stride is large above this.")
    ] = _HINTS.large_stride_bytes,
    json: shared.JsonOption = None,
    html: shared.HtmlOption = None,
    emit_mir: shared.EmitMirOption = None,
    emit_asm: shared.EmitAsmOption = None,
    emit_triton: Annotated[
        Path | None, Option(metavar="DIR", help="Write a folder for TRITON_SWAP_MIR.")
    ] = None,
    reproducers: shared.ReproducersOption = None,
    top: shared.TopOption = shared.DEFAULT_TABLE_ROWS,
    jobs: Annotated[
        int | None, Option(min=1, max=4096, metavar="N", help="Local runners. Default: all cores.")
    ] = None,
    time_limit: Annotated[
        float, Option(min=0.1, max=1e7, metavar="SECONDS", help="For one function.")
    ] = _JOB.time_limit_seconds,
    memory_limit: Annotated[
        int, Option(min=128, max=1 << 31, metavar="MIB", help="For each runner and each llc.")
    ] = _JOB.memory_limit_mib,
    shard_cost: Annotated[
        int | None,
        Option(min=0, metavar="LINES", help="Shard size; 0 is the smallest. Default: by module."),
    ] = None,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor fill the cache.")
    ] = False,
    cache_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Default: ~/.cache/gcnsched.")
    ] = None,
    redis: Annotated[
        str | None,
        Option(metavar="URL", envvar="GCNSCHED_REDIS", help="Run on the workers of this Redis."),
    ] = None,
    detach: Annotated[
        bool, Option("--detach", help="With --redis: print the run's id and return.")
    ] = False,
    suite: Annotated[
        str | None, Option(metavar="NAME", help="With --redis: publish metrics under this name.")
    ] = None,
) -> None:
    """Schedule every function, and report its occupancy and what limits it."""
    from submit.collect import Folders
    from submit.outputs import Outputs
    from submit.run import Request

    job = Job(
        options=Options(
            strategies=_strategies(strategy) or _OPTIONS.strategies,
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
        verify=verify or emit_asm is not None,
        mfma_shadow=mfma_shadow,
        emit_mir=bool(emit_mir or emit_triton),
        emit_asm=emit_asm is not None,
        llc_args=tuple(llc_arg or ()),
        time_limit_seconds=time_limit,
        memory_limit_mib=memory_limit,
    )
    if mfma_shadow and not job.verify:
        raise InputError("--mfma-shadow needs --verify")
    request = Request(
        inputs=tuple(inputs),
        mcpus=_listed("--mcpu", mcpu),
        function=function,
        dynamic_lds_bytes=dynamic_lds,
        optimise=optimise,
        job=job,
        llc=llc,
        jobs=jobs,
        redis=redis or None,
        use_cache=not no_cache,
        cache_dir=cache_dir,
        shard_cost=shard_cost,
        suite=suite,
        folders=Folders(mir=emit_mir, asm=emit_asm, reproducers=reproducers),
        triton_swap=emit_triton,
    )
    # Unwind as for Ctrl-C, so that no draft of an output file stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    outputs = Outputs(json=json, html=html, folders=request.folders, table_rows=top)
    raise typer.Exit(_detach(request, outputs) if detach else _wait(request, outputs))


def _wait(request: "Request", outputs: "Outputs") -> int:
    from submit.console import progress_bar
    from submit.files import check_folder
    from submit.outputs import check_outputs, deliver
    from submit.run import run

    check_outputs(outputs, request.inputs)
    if request.triton_swap:
        check_folder(request.triton_swap)
    with progress_bar() as progress:
        report = run(request, progress)
    if request.function is not None and not (report.functions or report.run.input_errors):
        raise InputError(f"--function: no function matches '{request.function}'")
    return deliver(report, outputs)


def _detach(request: "Request", outputs: "Outputs") -> int:
    from submit.outputs import tell_problems
    from submit.run import detach

    if request.redis is None:
        raise InputError("--detach needs --redis")
    if outputs.json or outputs.html or request.triton_swap:
        raise InputError("--detach writes no files; give --json and --html to `results`")
    info = detach(request, request.redis)
    print(info.id)
    return tell_problems(info)


def _listed(option: str, values: list[str] | None) -> tuple[str, ...]:
    """Comma-separated and repeated values, each once."""
    names = [name.strip() for value in values or () for name in value.split(",")]
    if "" in names:
        raise InputError(f"{option}: a name is empty")
    return tuple(dict.fromkeys(names))


def _strategies(values: list[str] | None) -> tuple[Strategy, ...]:
    names = _listed("--strategy", values)
    for name in names:
        if name not in STRATEGIES:
            raise InputError(f"--strategy: unknown '{name}'; choose from {', '.join(STRATEGIES)}")
    return cast(tuple[Strategy, ...], names)
