"""What a user's flags do to llc's pipeline."""

import functools
import re
from collections.abc import Sequence
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.options import STRATEGIES
from scheduler_core.target.module_target import ModuleTarget
from worker.errors import LlvmError
from worker.llvm.toolchain import Llc

_ANY_GPU: Final = ModuleTarget("gfx900")
LLVM_STRATEGIES: Final = tuple(name for name in STRATEGIES if name not in ("best", "none"))
_STRATEGY_FLAG: Final = re.compile(r"--?amdgpu-sched-strategy=(.*)")
_OUR_FLAGS: Final = re.compile(
    r"--?(?:o|x|mcpu|filetype|run-pass|passes|(?:start|stop)-(?:before|after))(?:=.*)?"
)
_TURNS_OFF_ALIAS_ANALYSIS: Final = re.compile(
    r"--?(?:(?:enable-(?:tbaa|scoped-noalias|amdgpu-aa|aa-sched-mi)|use-tbaa-in-sched-mi"
    r"|amdgpu-use-aa-in-codegen)=(?:0|false)|disable-basic-aa(?:=1|=true)?)",
    re.IGNORECASE,
)
# They ride on the scheduler's name. Which comes first depends on the LLVM version and on -O.
_RIDERS: Final = ("-amdgpu-pre-ra-optimizations", "-si-wqm")
_LOADS: Final = "".join(
    f"  %p{n} = getelementptr i32, ptr addrspace(1) %p, i32 {1000 * n}\n"
    f"  %x{n} = load i32, ptr addrspace(1) %p{n}\n"
    f"  %s{n + 1} = udiv i32 %s{n}, %x{n}\n"
    for n in range(6)
)
_SENSITIVE: Final = f"define i32 @f(ptr addrspace(1) %p, i32 %s0) {{\n{_LOADS}  ret i32 %s6\n}}\n"
_OLDER_SCHEDULERS: Final = {
    "max-ilp": "gcn-max-ilp",
    "iterative-minreg": "gcn-iterative-minreg",
    "iterative-maxocc": "gcn-iterative-max-occupancy-experimental",
    "iterative-ilp": "gcn-iterative-ilp",
}


def strategy_flags(llc: Llc, strategies: Sequence[str]) -> list[str]:
    """The flag that selects each of LLVM's strategies, for those that this llc has."""
    if _has_named_strategies(llc):
        return [f"-amdgpu-sched-strategy={name}" for name in strategies]
    return [f"-misched={_OLDER_SCHEDULERS[n]}" for n in strategies if n in _OLDER_SCHEDULERS]


@functools.cache
def _has_named_strategies(llc: Llc) -> bool:
    """An LLVM that has the flag passes over a name that it lacks, so only its code can tell."""
    try:
        named = llc.run(_SENSITIVE, _ANY_GPU, ["-amdgpu-sched-strategy=iterative-minreg"])
        return named.stdout != llc.run(_SENSITIVE, _ANY_GPU, []).stdout
    except LlvmError:
        return False


def turns_off_alias_analysis(flags: Sequence[str]) -> bool:
    """Whether a flag turns off alias analysis, or any part of it."""
    return any(map(_TURNS_OFF_ALIAS_ANALYSIS.fullmatch, flags))


def is_set_by_us(flag: str) -> bool:
    return _OUR_FLAGS.fullmatch(flag) is not None


def check_llc_flags(llc: Llc, flags: Sequence[str]) -> None:
    """Refuse a bad flag once, before it fails every function or is silently ignored."""
    for flag in flags:
        if is_set_by_us(flag):
            raise InputError(f"--llc-arg {flag}: gcnsched sets this itself")
        strategy = _STRATEGY_FLAG.fullmatch(flag)
        if strategy and strategy[1] not in LLVM_STRATEGIES:  # llc would use its default
            raise InputError(f"--llc-arg {flag}: LLVM has only {', '.join(LLVM_STRATEGIES)}")
    if flags:
        try:
            pass_after_scheduler(llc, _ANY_GPU, tuple(flags))
        except LlvmError as error:
            raise InputError(f"--llc-arg: {error.cause}") from None


@functools.cache
def pass_after_scheduler(llc: Llc, target: ModuleTarget, flags: tuple[str, ...]) -> str:
    listing = llc.run("", target, [*flags, "-debug-pass=Arguments"]).stderr
    for argument in listing.partition(" -machine-scheduler ")[2].split():
        if argument in _RIDERS:
            return argument[1:]
    raise LlvmError("llc runs no machine scheduler with these flags", "llvm")
