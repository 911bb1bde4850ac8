"""One function of some input, as a user names it, and how it is found and compiled again."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from submit.explain.facts import shards_of
from submit.explain.lookup import find_function
from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.code.built import BuiltModule
from submit.inputs.source import InputOptions, Source
from submit.support.cache import DiskCache
from submit.support.console import warn
from worker.compilers.llc import LlcCompiler
from worker.llvm.assembly import CompiledFunction
from worker.llvm.toolchain import Llc
from worker.protocol import Job, Shard
from worker.runner.pool import core_count


class Question(Struct, frozen=True, kw_only=True):
    input: str
    function: str
    module: str | None = None
    job: Job  # with one strategy
    input_options: InputOptions = InputOptions()
    llc: Path | None = None
    route: Route | None = None


class PlainCompile(NamedTuple):
    """A function's IR, and all that LLVM needs to compile it without us."""

    llc: Llc
    shard: Shard
    name: str
    flags: tuple[str, ...]

    def function(self) -> CompiledFunction | None:
        """Raises LlvmError."""
        return LlcCompiler(self.llc, self.shard, self.flags).direct().function(self.name)


@contextmanager
def function_of(
    question: Question, line_tables: bool = True
) -> Iterator[tuple[Source | BuiltModule, str]]:
    """Its module and its symbol. Raises InputError."""
    toolchains = Toolchains.as_asked(
        question.job, question.input_options, question.llc, question.route
    )
    with closing(toolchains):
        yield find_function(_sources(question, toolchains, line_tables), question.function)


def plain_compile(question: Question) -> PlainCompile:
    """Raises InputError."""
    job = replace(question.job, verify=True)
    with function_of(replace(question, job=job), line_tables=False) as (source, name):
        if isinstance(source, BuiltModule) or source.kind != "ir":
            raise InputError(f"that needs IR or a source, and {question.input} has neither")
        if not isinstance(source.toolchain, Llc):
            raise InputError("that needs an llc or a clang, and Triton's LLVM is neither")
        shards = shards_of(source, [name], job, "mir")
        if not shards:
            raise InputError(f"LLVM makes no code for {name}")
        return PlainCompile(source.toolchain, shards[0], name, job.llc_args)


def _sources(
    question: Question, toolchains: Toolchains, line_tables: bool
) -> list[Source | BuiltModule]:
    problems = Problems()
    options = replace(question.input_options, line_tables=line_tables, keeps_code=True)
    with DiskCache() as cache:
        sources = list(
            load_sources(
                [question.input],
                options,
                toolchains=toolchains,
                problems=problems,
                cache=cache,
                jobs=core_count(),
                job=question.job,
                trace=options.read_trace(),
            )
        )
    if question.module is not None and sources:  # in a folder, its name has started with a path
        wanted = question.module
        sources = [each for each in sources if f"/{wanted}".endswith(f"/{each.name}")]
        if not sources:
            raise InputError(f"{question.input} has no module '{wanted}'")
    if problems.errors and not sources:
        raise InputError("; ".join(problems.errors))
    for message in [*problems.errors, *toolchains.warnings]:
        warn(message)
    return sources
