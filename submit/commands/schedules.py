"""`gcnsched schedules`."""

from pathlib import Path

from click import argument, command

from scheduler_core.errors import InputError
from submit.commands import options as shared
from submit.support.status import EXIT_FINDINGS, EXIT_OK


@command()
@argument("file", type=Path, help="As `submit --emit-schedules` wrote it.")
@argument(
    "inputs", nargs=-1, metavar="[INPUT]...", help="What to hold it against, as for `submit`."
)
@shared.mcpus
@shared.compiler
@shared.compile_flags
@shared.triton
@shared.optimise
@shared.opt_level
@shared.llc
@shared.llc_arg
@shared.json
@shared.jobs
@shared.time_limit
@shared.no_cache
@shared.cache_dir
def schedules(
    file: Path,
    inputs: tuple[str, ...],
    mcpu: tuple[str, ...],
    compiler: str | None,
    compile_flags: tuple[str, ...],
    triton: Path | None,
    optimise: bool,
    opt_level: int | None,
    llc: Path | None,
    llc_arg: tuple[str, ...],
    json: Path | None,
    jobs: int | None,
    time_limit: float,
    no_cache: bool,
    cache_dir: Path | None,
) -> int:
    """List a schedule file's kernels. With inputs, exit 1 if a schedule no longer fits them."""
    import msgspec

    from scheduler_core.options import Options
    from scheduler_core.schedule_file import orders_in, read_schedules
    from submit.output.delivery import tell_failures
    from submit.output.previous import moved_aside_on_error
    from submit.request import Request
    from submit.run.driver import run
    from submit.schedules.listing import is_trouble, listing, render
    from submit.schedules.survey import Survey
    from submit.support.console import progress_bar
    from submit.support.files import STDOUT, check_files, write_output
    from worker.protocol import Job

    check_files([json] if json else [], [file, *inputs])
    with moved_aside_on_error([json]):
        lines, survey, status = read_schedules(file), None, EXIT_OK
    if inputs:
        gpus = shared.listed("--mcpu", mcpu)
        request = Request(
            inputs=inputs,
            input_options=shared.input_options(
                gpus, (), optimise, opt_level, compiler, compile_flags, triton
            ),
            job=Job(
                options=Options(strategies=("none",)),
                verify=True,
                llc_args=llc_arg,
                time_limit_seconds=time_limit,
            ),
            llc=llc,
            jobs=jobs,
            use_cache=not no_cache,
            cache_dir=cache_dir,
            stored=tuple(line.schedule for line in orders_in(lines)),
        )
        with moved_aside_on_error([json]):
            with progress_bar() as progress:
                report = run(request, progress)
            status = tell_failures(report)
            if not (status or any(row.identity for row in report.functions)):
                raise InputError("the inputs have no kernel as IR; give the build or its sources")
        survey = Survey(report, file)
    entries = listing(lines, survey)
    if json:
        write_output(json, msgspec.json.encode(entries) + b"\n")
    if json != STDOUT:
        print(render(entries))
    return max(status, EXIT_FINDINGS if any(map(is_trouble, entries)) else EXIT_OK)
