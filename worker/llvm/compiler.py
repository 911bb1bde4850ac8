"""The ways to take one shard through llc. Each is one run at most, and may raise LlvmError."""

import resource
from collections.abc import Sequence
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.mir.module import MirModule, split_module
from scheduler_core.mir.resume.repairs import repair
from scheduler_core.results import Allocated
from worker.errors import LlvmError, LlvmParseError
from worker.llvm.assembly import REMARKS_FLAG, CompiledFunction, read_functions
from worker.llvm.flags import pass_after_scheduler
from worker.llvm.synchronisation import DUMP_FLAG, Blocks, read_dump
from worker.llvm.toolchain import Llc
from worker.process.child_process import Finished
from worker.protocol import Shard

# When llc's machine verifier runs. After every pass, it takes longer than the compile itself.
Check = Literal["never", "around schedulers", "after every pass"]
VERIFIER_FLAGS: Final[dict[Check, tuple[str, ...]]] = {
    "never": (),
    "around schedulers": ("-verify-misched",),
    "after every pass": ("-verify-machineinstrs",),
}

_FROM_SCHEDULER: Final = ("-x=mir", "-start-before=machine-scheduler")
# Not -start-after: that would also skip the passes that ride on the scheduler's name.
_RESUME: Final = (*_FROM_SCHEDULER, "-enable-misched=0")


class Compiled(Struct, frozen=True, kw_only=True):
    assembly: str
    remarks: str
    functions: dict[str, CompiledFunction]
    cpu_seconds: float
    synchronisation: dict[str, Blocks]  # by function; empty unless it was dumped

    def function(self, name: str) -> CompiledFunction | None:
        return self.functions.get(name.removeprefix("\1"))  # which means "do not mangle"

    def figures(self, name: str) -> Allocated:
        function = self.function(name)
        return function.figures if function else Allocated()


class Compiler:
    """`flags` go to every run. Methods take more, such as `-amdgpu-sched-strategy=max-ilp`.

    `dumps_synchronisation` has that read from the direct compile and from those that are verified
    after every pass.
    """

    def __init__(
        self,
        llc: Llc,
        shard: Shard,
        flags: Sequence[str] = (),
        *,
        dumps_synchronisation: bool = False,
    ) -> None:
        self._dump_flags = (DUMP_FLAG,) if dumps_synchronisation else ()
        self.llc = llc
        self._shard = shard
        self._mcpu = shard.mcpu
        self._flags = tuple(flags)
        is_mir = shard.kind == "mir"
        self._input = repair(split_module(shard.text)).text() if is_mir else shard.text
        self._start = _FROM_SCHEDULER if is_mir else ()
        # The same run is often asked for twice: on small functions, strategies agree.
        self._finished: dict[tuple[str, ...], tuple[Finished, float]] = {}

    def for_text(self, text: str) -> "Compiler":
        """The same, for another version of the shard."""
        shard, dumps = replace(self._shard, text=text), bool(self._dump_flags)
        return Compiler(self.llc, shard, self._flags, dumps_synchronisation=dumps)

    def direct(self, flags: Sequence[str] = (), seconds: float | None = None) -> Compiled:
        """The input straight through, with LLVM's scheduler, within `seconds` if they are given."""
        try:
            return self._compile(self._input, [*self._start, *self._dump_flags, *flags], seconds)
        except LlvmParseError as error:
            if self._shard.kind == "ir":
                raise
            raise self._in_users_file(error) from None

    def direct_until(self, stop: str, flags: Sequence[str] = ()) -> MirModule:
        """The input up to `stop`, which is a -stop-before or -stop-after flag."""
        return self._dump(self._input, [*self._start, *flags, stop])

    def llvm_schedule(self) -> MirModule:
        """The input as LLVM's scheduler leaves it."""
        stop = pass_after_scheduler(self.llc, self._shard.target, self._flags)
        return self.direct_until(f"-stop-before={stop}")

    def before_allocation(self) -> MirModule:
        """LLVM's schedule once the passes that ride on the scheduler have formed clauses."""
        return self.resume_until(self.llvm_schedule(), "-stop-after=machine-scheduler")

    def resume(self, module: MirModule, check: Check) -> Compiled:
        """Scheduled MIR through the rest of llc."""
        dump = self._dump_flags if check == "after every pass" else ()
        return self._compile(repair(module).text(), [*_RESUME, *VERIFIER_FLAGS[check], *dump])

    def resume_until(self, module: MirModule, stop: str) -> MirModule:
        """Scheduled MIR up to `stop`."""
        return self._dump(repair(module).text(), [*_RESUME, stop])

    def _in_users_file(self, error: LlvmParseError) -> LlvmError:
        """Repairs add lines only above a body, so count from the end of the function."""
        given, repaired = (split_module(text).documents for text in (self._shard.text, self._input))
        for original, document in zip(given, repaired, strict=True):
            from_end = document.first_line + document.text.count("\n") - error.line
            if error.line >= document.first_line and from_end > 0:
                first_line = self._shard.first_lines.get(original.name, original.first_line)
                line = first_line + original.text.count("\n") - from_end
                return LlvmError(f"line {line}: {error.cause}", "input", original.name)
        return LlvmError(error.cause, "input")

    def post_schedule(self, allocated: MirModule) -> MirModule:
        """MIR from before `postmisched`, as LLVM's scheduler there leaves it."""
        return self._dump(repair(allocated).text(), ["-x=mir", "-run-pass=postmisched"])

    def finish(self, allocated: MirModule) -> Compiled:
        """MIR that is allocated and scheduled through the rest of llc, under the verifier."""
        skip = ("-start-before=postmisched", "-enable-post-misched=0")
        flags = ["-x=mir", *skip, *VERIFIER_FLAGS["after every pass"], *self._dump_flags]
        return self._compile(repair(allocated).text(), flags)

    def _dump(self, text: str, flags: Sequence[str]) -> MirModule:
        return split_module(self._run(text, flags)[0].stdout)

    def _compile(self, text: str, flags: Sequence[str], seconds: float | None = None) -> Compiled:
        return self._read(*self._run(text, [*flags, REMARKS_FLAG], seconds))

    def _read(self, done: Finished, cpu_seconds: float) -> Compiled:
        return Compiled(
            assembly=done.stdout,
            remarks=done.stderr,
            functions=read_functions(done.stdout, done.stderr, self._mcpu),
            cpu_seconds=cpu_seconds,
            synchronisation=read_dump(done.stderr),
        )

    def _run(
        self, text: str, flags: Sequence[str], seconds: float | None = None
    ) -> tuple[Finished, float]:
        key = (text, *flags)
        if key not in self._finished:
            self._finished[key] = self._run_anew(text, flags, seconds)
        return self._finished[key]

    def _run_anew(
        self, text: str, flags: Sequence[str], seconds: float | None = None
    ) -> tuple[Finished, float]:
        """With the CPU time that it took."""
        started = children_cpu_seconds()
        done = self.llc.run(text, self._shard.target, [*self._flags, *flags], seconds)
        return done, children_cpu_seconds() - started


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
