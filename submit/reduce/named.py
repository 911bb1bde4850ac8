"""How to compile a row's function again: by its result file, and by what the user has named."""

from typing import NamedTuple

from scheduler_core.errors import InputError
from scheduler_core.results import Row
from submit.report import RunInfo
from submit.run.recorded import (
    BUILD,
    INPUT,
    MEANINGS,
    choice_in,
    input_in,
    is_withheld,
    llc_options_in,
    options_in,
)


class Named(NamedTuple):
    """What the user has said of one run. It overrules the result file."""

    start: str  # of this run's options: `--` or `--old-`
    input: str | None
    llc: str | None
    compiler: str | None
    compile_flags: tuple[str, ...]
    llc_arg: tuple[str, ...]

    def options(self) -> list[str]:
        """As `explain` spells them."""
        programs = {"--llc": self.llc, "--compiler": self.compiler}
        return [
            *(f"{option}={value}" for option, value in programs.items() if value),
            *(f"--compile-flags={each}" for each in self.compile_flags),
            *(f"--llc-arg={each}" for each in self.llc_arg),
        ]


def for_old_run(own: Named, new: Named, run: RunInfo, new_run: RunInfo, row: Row) -> Named:
    """`--input` and `--compile-flags` also serve the old run, where its file does not give them."""
    path = input_in(run, row.module)
    # A build brings its own compiler, so one build cannot stand for runs with two.
    if not own.input and (
        path == INPUT or (path == BUILD and run.llvm_build == new_run.llvm_build)
    ):
        own = own._replace(input=new.input)
    if not own.compile_flags and "--compile-flags" in _withheld(options_in(run)):
        own = own._replace(compile_flags=new.compile_flags)
    return own


def explain_arguments(run: RunInfo, row: Row, named: Named) -> list[str]:
    """Those that ask for the row's function.

    Raises InputError for what the file may not choose and the user has not named. An llc is left
    out then, since it can be found by its version.
    """
    given = named.options()
    overruled = {word.partition("=")[0] for word in given}
    recorded = [
        word
        for word in options_in(run)
        if word.partition("=")[0] not in (*overruled, "--measured", "--triton")
    ]
    recorded += llc_options_in(run)
    lacking = {
        option: MEANINGS[variable]
        for option, variable in _withheld(recorded).items()
        if option not in (*overruled, "--llc")
    }
    path = named.input or input_in(run, row.module)
    if path == INPUT:
        raise InputError(f"the input of {row.module} is not here; name it with {named.start}input")
    if path == BUILD:
        lacking["--input"] = MEANINGS[BUILD]
    if lacking:
        asks = (f"{what} with {named.start}{option[2:]}" for option, what in lacking.items())
        raise InputError(
            f"a result file may not choose a program to run; name {', and '.join(asks)}"
        )
    choice = [*choice_in(run, row.module), f"--mcpu={row.mcpu}"]
    harmless = [word for word in recorded if not is_withheld(word)]
    return [*choice, *harmless, *given, "--", path, row.name]


def needs_installed_llc(run: RunInfo, named: Named) -> bool:
    return not named.llc and "--llc" in _withheld(options_in(run))


def _withheld(words: list[str]) -> dict[str, str]:
    """By option: the variable that stands for its value."""
    pairs = (word.partition("=") for word in words if is_withheld(word))
    return {option: variable for option, _, variable in pairs}
