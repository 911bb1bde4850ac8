"""Refuse a bad `--llc-arg` once, before it fails every function or is silently ignored."""

import re
from collections.abc import Sequence
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.options import STRATEGIES
from worker.errors import LlvmError
from worker.toolchain import Llc

_ANY_GPU: Final = "gfx900"
_LLVM_STRATEGIES: Final = tuple(name for name in STRATEGIES if name not in ("best", "none"))
_STRATEGY_FLAG: Final = re.compile(r"--?amdgpu-sched-strategy=(.*)")
_OUR_FLAGS: Final = re.compile(
    r"--?(?:o|x|mcpu|filetype|run-pass|passes|(?:start|stop)-(?:before|after))(?:=.*)?"
)


def check_llc_flags(llc: Llc, flags: Sequence[str]) -> None:
    for flag in flags:
        if _OUR_FLAGS.fullmatch(flag):
            raise InputError(f"--llc-arg {flag}: gcnsched sets this itself")
        strategy = _STRATEGY_FLAG.fullmatch(flag)
        if strategy and strategy[1] not in _LLVM_STRATEGIES:  # llc would use its default
            raise InputError(f"--llc-arg {flag}: LLVM has only {', '.join(_LLVM_STRATEGIES)}")
    if flags:
        try:
            llc.run("", _ANY_GPU, flags)
        except LlvmError as error:
            raise InputError(f"--llc-arg: {error.cause}") from None
