"""The request of an earlier run, as far as a result file may say.

A result file may come from anyone, and so may a history or a run in Redis. Only data that is known
to be harmless is taken from them. Whatever could choose a program is withheld: a variable such as
`$BUILD` stands in its place, until the user names the thing on their own command line.

A result file is written through the same filter, since it needs nothing that would not be read.
"""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from shutil import which
from typing import Final, NamedTuple

from msgspec.structs import replace

from submit.inputs.builds.harmless_flags import harmless_flags
from submit.inputs.builds.named import is_build
from submit.inputs.builds.source_file import SUFFIXES
from submit.report import OwnRun, Report, RunInfo, encode_report
from submit.request import Request
from submit.run.arguments import input_arguments, request_from
from submit.support.redaction import redacted
from worker.service.flags import is_listed

BUILD: Final = "$BUILD"
INPUT: Final = "$INPUT"
# By option: the variable that stands for a withheld value.
VARIABLES: Final = {
    "--llc": "$LLC",
    "--compiler": "$CLANG",
    "--triton": "$PYTHON",
    "--compile-flags": "$FLAGS",
    "--llc-arg": "$LLC_FLAG",
}
MEANINGS: Final = {
    BUILD: "the folder of the build",
    INPUT: "the path of the input",
    "$LLC": "the llc or clang of that run",
    "$CLANG": "the clang of that run",
    "$PYTHON": "the Python that has Triton",
    "$FLAGS": "the compile flags of that run",
    "$LLC_FLAG": "the flag that llc had in that run",
}

_COMPILER: Final = re.compile(r"(?:llc|(?:amd)?clang(?:\+\+)?|hipcc)(?:-[0-9.]+)?")


def input_in(run: RunInfo, module: str) -> str:
    """The path of a module's file, or else the variable that stands for it."""
    recorded = run.input_of(module)[0]
    path = os.path.abspath(recorded) if recorded.isprintable() else ""
    if recorded == BUILD or (path and is_build(Path(path))):
        return BUILD
    # What is no file here could be a folder or a pattern, or a build on another machine.
    return path if os.path.isfile(path) else INPUT


def module_in(run: RunInfo, module: str) -> str | None:
    """The name that picks a module among the others of its input, if it needs one."""
    words = [word for word in run.input_of(module)[1:] if word.startswith("--module=")]
    return words[-1].removeprefix("--module=") if words else None


class Recorded(NamedTuple):
    """A run's request, without its inputs and without what a result file may not choose."""

    request: Request
    withheld: tuple[str, ...] = ()  # the options that it had, and that the request lacks

    def input_options(self) -> list[str]:
        """As a result file has them, with a variable for each value that is withheld."""
        variables = [f"{each}={VARIABLES[each]}" for each in self.withheld if each != "--llc-arg"]
        return [*input_arguments(self.request), *variables]


def recorded_request(run: RunInfo) -> Recorded:
    """The one place in which the options of a stored run are read, and judged."""
    request = request_from(run.input_options, run.options)
    if isinstance(run, OwnRun):
        return Recorded(request)
    return _harmless_part(request, run)


def _harmless_part(request: Request, run: RunInfo) -> Recorded:
    options, flags = request.input_options, request.job.llc_args
    llc = request.llc and _name_on_path(str(request.llc), run)
    compiler = options.compiler and _name_on_path(options.compiler, run)
    has_plain_flags = harmless_flags(options.compile_flags) is not None
    is_withheld = {
        "--llc": request.llc and not llc,
        "--compiler": options.compiler and not compiler,
        "--triton": options.triton,
        "--compile-flags": not has_plain_flags,
        "--llc-arg": not all(map(is_listed, flags)),
    }
    harmless = replace(
        request,
        llc=Path(llc) if llc else None,
        job=replace(request.job, llc_args=tuple(filter(is_listed, flags))),
        input_options=replace(
            options,
            compiler=compiler or None,
            triton=None,
            compile_flags=options.compile_flags if has_plain_flags else (),
        ),
    )
    return Recorded(harmless, tuple(option for option in VARIABLES if is_withheld[option]))


def major_version_in(run: RunInfo) -> int | None:
    found = re.match(r"([0-9]{1,3})\.", run.llvm_version)
    return int(found[1]) if found else None


def result_file(report: Report) -> bytes:
    return encode_report(replace(report, run=for_a_file(report.run)))


def for_a_file(run: RunInfo) -> RunInfo:
    """Without what served only the run itself, and without what no reader would take."""
    path_of = cache(lambda path: BUILD if is_build(Path(path)) else path)
    inputs = {name: [*map(path_of, words[:1]), *words[1:]] for name, words in run.inputs.items()}
    has_source = any(each[0].endswith(SUFFIXES) for each in inputs.values() if each)
    words = _harmless_part(request_from(run.input_options, run.options), run).input_options()
    return replace(
        run,
        inputs=inputs,
        input_options=[w for w in words if has_source or not w.startswith("--compile-flags")],
        origins={},
        damaged=[],
        warnings=list(map(redacted, run.warnings)),
        input_errors=list(map(redacted, run.input_errors)),
        schedules=run.schedules and replace(run.schedules, file=redacted(run.schedules.file)),
    )


def _name_on_path(program: str, run: RunInfo) -> str | None:
    """The name of that very program on the user's own PATH, if it is one of LLVM's usual ones."""
    name = os.path.basename(program)
    for candidate in (name, f"{name}-{major_version_in(run)}"):
        if _COMPILER.fullmatch(candidate) and (installed := which(candidate)):
            with suppress(OSError, ValueError):
                if program == candidate or (
                    "/" in program and os.path.samefile(program, installed)
                ):
                    return candidate
    return None
