"""The `-mllvm` flags of a build, as flags for the compiles that we make of its IR."""

import re
from collections.abc import Callable, Sequence
from typing import Final

from worker.llvm.flags import is_set_by_us

_NOT_FOR_CODE: Final = re.compile(
    # These act before code generation, so the IR has their effect.
    r"-+(?:amdgpu-(?:internalize-symbols|early-inline-all|function-calls|unroll-|inline-)"
    r"|amdhsa-code-object-version|inline-|unroll-|pragma-unroll-"
    r"|treat-scalable-fixed-error-as-warning"
    # These only report, and some would write files.
    r"|print-|debug|stats|time-passes|pass-remarks|info-output-file|ir-dump-directory)"
)


def llvm_flags(
    words: Sequence[str], can_pass: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Those values of `-mllvm` that we pass on, and a warning for each of the others."""
    flags: list[str] = []
    for word in words:
        if flags and not word.startswith("-"):  # the value of the one before
            flags[-1] += f"={word}"
        else:
            flags.append(word)
    flags = [flag for flag in flags if not _NOT_FOR_CODE.match(flag)]
    passed = [flag for flag in flags if not is_set_by_us(flag) and can_pass(flag)]
    return passed, [
        f"is built with -mllvm {flag}, which the LLVM of this run cannot be given; "
        "`llvm` has its effect, and our schedules do not"
        for flag in flags
        if flag not in passed
    ]
