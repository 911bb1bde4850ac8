"""`gcnsched explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import Choice, UsageError, argument, command, option

from scheduler_core.options import STRATEGIES, Options, Strategy
from scheduler_core.results import Route
from submit.commands import options as shared
from submit.support.defaults import OWN_COMPILER
from submit.support.status import EXIT_FINDINGS, EXIT_OK
from worker.protocol import Job

if TYPE_CHECKING:
    from submit.explain.question import Question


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
@option(
    "--against",
    metavar="OLD.json",
    help=f"Show it beside its version in that run; with `{OWN_COMPILER}`, ours beside LLVM's.",
)
@shared.old_llc
@shared.old_llc_arg
@shared.json
def explain(
    against: str | None,
    old_llc: str | None,
    old_llc_arg: tuple[str, ...],
    json: Path | None,
    **options: Any,
) -> int:
    """Say why a function has its occupancy, and what would raise it."""
    import msgspec

    from submit.explain import explanation
    from submit.explain.against import Against, OldCompiler, against_llvm, against_run
    from submit.explain.facts import Failed
    from submit.explain.text import render
    from submit.output.delivery import Outputs, check_outputs
    from submit.output.previous import moved_aside_on_error
    from submit.report import read_report
    from submit.support.console import tell
    from submit.support.files import STDOUT, write_output

    earlier = Path(against) if against and against != OWN_COMPILER else None
    if (old_llc or old_llc_arg) and not earlier:
        raise UsageError("--old-llc and --old-llc-arg need --against OLD.json")
    check_outputs(Outputs(json=json, table_rows=0), [options["input"], *filter(None, [earlier])])
    options["verify"] |= bool(against)
    question = question_of(**options)
    try:
        with moved_aside_on_error([json]):
            report = read_report(earlier) if earlier else None
            answer = explanation.explain(question)
            if report and earlier:
                named = OldCompiler(old_llc, old_llc_arg)
                found: Against | None = against_run(question, answer.row, report, earlier, named)
            else:
                found = against_llvm(answer.row) if against else None
    except Failed as failure:
        tell(f"{question.function} failed: {failure}")
        return EXIT_FINDINGS
    answer = msgspec.structs.replace(answer, against=found)
    answer.row.listings = {}
    if json:
        write_output(json, msgspec.json.encode(answer) + b"\n")
    if json != STDOUT:
        print(render(answer))
    return EXIT_OK


def question_in(words: list[str]) -> "Question":
    """What `explain` would be asked with these arguments."""
    options = explain.make_context("explain", words).params
    others = "against", "old_llc", "old_llc_arg", "json"
    return question_of(**{name: value for name, value in options.items() if name not in others})


def question_of(
    *,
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
) -> "Question":
    from submit.explain.question import Question

    return Question(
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
