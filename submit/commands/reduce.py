"""`gcnsched reduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Final

from click import FloatRange, UsageError, argument, command, option

from submit.support.status import EXIT_OK

if TYPE_CHECKING:
    from scheduler_core.results import Row
    from submit.explain.question import PlainCompile
    from submit.reduce.case import Case
    from submit.report import RunInfo

_WORTH_TELLING: Final = 0.9  # of the size that was last told


@command()
@argument("words", nargs=-1, metavar="[OLD.json] NEW.json FUNCTION")
@option("-o", "--output", type=Path, required=True, metavar="FILE.ll", help="The small module.")
@option("--module", metavar="NAME", help="Where several modules have the function.")
@option("--mcpu", metavar="GPU", help="Where several GPUs have it.")
@option(
    "--time-limit",
    type=FloatRange(0, 1e7),
    default=280.0,
    metavar="SECONDS",
    help="Then the best so far stands.",
)
def reduce(
    words: tuple[str, ...], output: Path, module: str | None, mcpu: str | None, time_limit: float
) -> int:
    """Make a small module that shows a regression, and print an issue for LLVM.

    With one result file, it shows that function's failure. This runs the compilers that the files
    name on the inputs that they name.
    """
    from submit.reduce.case import case_of
    from submit.reduce.lookup import rows_of
    from submit.report import read_report
    from submit.support.files import check_files

    if len(words) not in (2, 3):
        raise UsageError("give one or two result files, and a function")
    *files, function = words
    reports = [read_report(Path(each)) for each in files]
    rows = rows_of(reports, function, module, mcpu)
    inputs = [each.run.input_of(row.module)[0] for each, row in zip(reports, rows, strict=True)]
    check_files([output], [*files, *inputs])
    *old, new = (_compile(each.run, row) for each, row in zip(reports, rows, strict=True))
    _reduce(case_of(old[0] if old else None, new), output, time_limit)
    return EXIT_OK


def _compile(run: "RunInfo", row: "Row") -> "PlainCompile":
    """The LLVM that a run found by itself need not be the one that would be found today."""
    from msgspec.structs import replace

    from submit.commands.explain import recorded_question
    from submit.explain.against import compiler_of
    from submit.explain.question import plain_compile

    question = recorded_question(run, row)
    question = replace(question, input_options=replace(question.input_options, measured=()))
    plain = plain_compile(question)
    if question.llc or plain.llc.major == int(run.llvm_version.partition(".")[0] or 0):
        return plain
    return plain_compile(replace(question, llc=compiler_of(run)))


def _reduce(case: "Case", output: Path, seconds: float) -> None:
    import time

    from scheduler_core.text import code_bytes
    from submit.reduce import driver
    from submit.reduce.interesting import instructions_in
    from submit.reduce.issue import issue_of
    from submit.support.console import tell
    from submit.support.files import write_output

    best, told, started = case.module, len(instructions_in(case.module)), time.monotonic()

    def save(module: str) -> str:
        text, issue = issue_of(case, module, output.name)
        write_output(output, code_bytes(text))
        return issue

    def on_better(module: str) -> None:
        nonlocal best, told
        best, size = module, len(instructions_in(module))
        if size < _WORTH_TELLING * told:
            told = size
            save(module)
            tell(f"{size:,} instructions after {time.monotonic() - started:.0f} s")

    kept = f"the failure ({case.failure})" if case.failure else f"the gap in {case.measure.label}"
    tell(f"reducing {told:,} instructions for up to {seconds:g} s, keeping {kept}")
    save(best)
    try:
        if not driver.reduce(case, seconds, on_better):
            tell("the time is up; --time-limit gives it more")
    finally:  # after Ctrl-C too
        print(save(best))
