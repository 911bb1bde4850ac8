"""How a run has read its inputs, as far as a result file may say.

A result file may come from anyone, and so may a history or a run in Redis. Only data that is known
to be harmless is taken from them. Whatever could choose a program is withheld: a variable such as
`$BUILD` stands in its place, until the user names the thing on their own command line.

A result file is written through the same filter, since it needs nothing that would not be read.
"""

import os
import re
import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path
from shutil import which
from typing import Final

from msgspec.structs import replace

from submit.inputs.builds.harmless_flags import harmless_flags
from submit.inputs.builds.named import is_build
from submit.inputs.builds.source_file import SUFFIXES
from submit.report import Report, RunInfo, encode_report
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

_DATA: Final = re.compile(
    r"--optimise|--(?:dynamic-lds|opt-level|workgroup-size|grid|arguments|measured)=[^\0]*"
)
_COMPILER: Final = re.compile(r"(?:llc|(?:amd)?clang(?:\+\+)?|hipcc)(?:-[0-9.]+)?")


def input_in(run: RunInfo, module: str) -> str:
    """The path of a module's file, or else the variable that stands for it."""
    recorded = run.input_of(module)[0]
    path = os.path.abspath(recorded) if recorded.isprintable() else ""
    if recorded == BUILD or (path and is_build(Path(path))):
        return BUILD
    # What is no file here could be a folder or a pattern, or a build on another machine.
    return path if os.path.isfile(path) else INPUT


def choice_in(run: RunInfo, module: str) -> list[str]:
    """The option that picks a module among the others of its input, if it needs one."""
    return [word for word in run.input_of(module)[1:] if word.startswith("--module=")]


def options_in(run: RunInfo) -> list[str]:
    """The run's options for reading its inputs, each as one word. Unknown ones are dropped."""
    words = []
    for word in run.input_options:
        option, _, value = word.partition("=")
        if _DATA.fullmatch(word):
            words.append(word)
        elif option in VARIABLES:
            words.append(f"{option}={_harmless(option, value, run) or VARIABLES[option]}")
    return words


def llc_options_in(run: RunInfo) -> list[str]:
    """The run's flags for llc, as `--llc-arg` options."""
    flags = (each if is_listed(each) else VARIABLES["--llc-arg"] for each in run.options.llc_args)
    return [f"--llc-arg={flag}" for flag in flags]


def is_withheld(word: str) -> bool:
    option, _, value = word.partition("=")
    return VARIABLES.get(option) == value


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
    return replace(
        run,
        inputs=inputs,
        input_options=[
            word for word in options_in(run) if has_source or not word.startswith("--compile-flags")
        ],
        origins={},
        damaged=[],
        warnings=list(map(redacted, run.warnings)),
        input_errors=list(map(redacted, run.input_errors)),
        schedules=run.schedules and replace(run.schedules, file=redacted(run.schedules.file)),
    )


def _harmless(option: str, value: str, run: RunInfo) -> str | None:
    if option == "--compile-flags":
        with suppress(ValueError):
            return None if harmless_flags(shlex.split(value)) is None else value
    return _name_on_path(value, run) if option in ("--llc", "--compiler") else None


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
