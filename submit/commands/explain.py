"""`gcnsched explain`."""

from pathlib import Path

from click import Choice, argument, command, option

from scheduler_core.options import STRATEGIES, Options, Strategy
from scheduler_core.results import Route
from submit.commands import options as shared
from submit.support.status import EXIT_FINDINGS, EXIT_OK
from worker.protocol import Job


@command()
@argument("input", help="Anything that `submit` reads.")
@argument("function", help="A symbol, a demangled name, or a part of one.")
@option("--module", metavar="NAME", help="Which part of an archive, a library or a build.")
@option("--mcpu", metavar="GPU", help="Default: the IR's target-cpu.")
@option(
    "--strategy",
    type=Choice(STRATEGIES),
    default=STRATEGIES[0],
    metavar="NAME",
    help="The schedule whose peak is shown.",
)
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
@option("--verify", is_flag=True, help="Explain llc's real figures, and try cheap fixes.")
@shared.llc
@shared.llc_arg
@shared.route
@shared.json
def explain(
    input: str,
    function: str,
    module: str | None,
    mcpu: str | None,
    strategy: Strategy,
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
    json: Path | None,
) -> int:
    """Say why a function has its occupancy, and what would raise it."""
    import msgspec

    from submit.explain import explanation
    from submit.explain.facts import Failed
    from submit.explain.text import render
    from submit.output.delivery import Outputs, check_outputs
    from submit.support.console import tell
    from submit.support.files import STDOUT, write_output

    check_outputs(Outputs(json=json, table_rows=0), [input])
    question = explanation.Question(
        input=input,
        function=function,
        module=module,
        job=Job(options=Options(strategies=(strategy,)), verify=verify, llc_args=llc_arg),
        input_options=shared.input_options(
            (mcpu,) if mcpu else (),
            (*dynamic_lds, *workgroup_size, *grid, *arguments),
            optimise,
            opt_level,
            compiler,
            compile_flags,
            triton,
            measured,
        ),
        llc=llc,
        route=route,
    )
    try:
        answer = explanation.explain(question)
    except Failed as failure:
        tell(f"{function} failed: {failure}")
        return EXIT_FINDINGS
    if json:
        write_output(json, msgspec.json.encode(answer) + b"\n")
    if json != STDOUT:
        print(render(answer))
    return EXIT_OK
