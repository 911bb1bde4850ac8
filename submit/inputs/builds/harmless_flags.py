"""The compile flags that a result file may pass to clang, and that a page may show.

clang has many ways to run or load a program: -fplugin, -Xclang -load, -B, --config, @FILE,
--rocm-path and more in each release. So this is a list of what is allowed. It has each flag in one
spelling, which also makes it certain where the values of macros are.
"""

import re
from collections.abc import Sequence
from typing import Final

from submit.support.redaction import CUT
from worker.service.flags import is_listed

_SWITCH: Final = re.compile(
    r"""
      -O(?:[0-3sgz]|fast)? | -g(?:[0-3]|line-tables-only)? | -w | -W[a-z][a-z0-9+=-]* | -pthread
    | --?std=[a-z0-9+]+ | -cl-std=[A-Za-z0-9.+]+ | -x(?:hip|cl) | --?target=amdgcn-amd-amdhsa
    | (?:--offload-arch|-mcpu)=gfx[a-z0-9:+-]+ | --(?:offload|cuda)-device-only
    | --(?:no-)?offload-new-driver | --gpu-max-threads-per-block=[0-9]+
    | -no(?:gpuinc|gpulib|stdinc|stdinc\+\+|hipwrapperinc) | --no-offload-?(?:inc|lib)
    | -m(?:no-)?(?:cumode|wavefrontsize64|unsafe-fp-atomics|amdgpu-ieee|tgsplit|xnack|sram-ecc)
    | -mcode-object-version=[0-9]
    | -f(?:no-)?(?:
          fast-math | finite-math-only | unsafe-math-optimizations | approx-func | math-errno
        | associative-math | reciprocal-math | signed-zeros | honor-nans | honor-infinities
        | gpu-rdc | gpu-flush-denormals-to-zero | gpu-approx-transcendentals
        | hip-fp32-correctly-rounded-divide-sqrt | offload-uniform-block
        | strict-aliasing | unroll-loops | vectorize | slp-vectorize | inline | inline-functions
        | exceptions | rtti | builtin | wrapv | omit-frame-pointer | PIC | pic | PIE | pie )
    | -f(?:fp-contract|fp-model|denormal-fp-math|visibility|template-depth)=[a-z0-9,-]+
    | -cl-(?:
          fast-relaxed-math | mad-enable | denorms-are-zero | finite-math-only | no-signed-zeros
        | unsafe-math-optimizations | single-precision-constant | uniform-work-group-size
        | fp32-correctly-rounded-divide-sqrt | no-stdinc )
    """,
    re.VERBOSE | re.ASCII,
)
# Their value is the rest of the word, or else the next word.
_WITH_VALUE: Final = re.compile(
    r"(-[DUI]|-(?:isystem|iquote|include|x|mllvm)$|--(?:rocm|hip)-device-lib-path=(?=.))(.*)",
    re.DOTALL,
)
# hipcc hands its arguments to a shell, so a value has nothing that would start a command there.
_PLAIN: Final = r"""[\w .,:+=/*%~()"-]"""
_MACRO: Final = re.compile(rf"[A-Za-z_]\w*(?:\([\w, .]*\))?(?:={_PLAIN}*)?")
_PATH: Final = re.compile(rf"(?![-=]){_PLAIN}+")

Flag = tuple[str, str]  # an option and its value, which is empty for a switch


def harmless_flags(words: Sequence[str]) -> list[Flag] | None:
    """The flags that these words are, or None unless every one is known to be harmless."""
    flags: list[Flag] = []
    remaining = iter(words)
    for word in remaining:
        if _SWITCH.fullmatch(word):
            flags.append((word, ""))
            continue
        found = _WITH_VALUE.fullmatch(word)
        if found is None:
            return None
        option, value = found[1], found[2] or next(remaining, "")
        if not _is_harmless(option, value):
            return None
        flags.append((option, value))
    return flags


def without_values(flag: Flag) -> list[str]:
    """The words of a flag, with `...` for the value of a macro."""
    option, value = flag
    if option in ("-D", "-U") and "=" in value:
        value = f"{value.partition('=')[0]}={CUT}"
    is_joined = not value or option in ("-D", "-U", "-I") or option.endswith("=")
    return [option + value] if is_joined else [option, value]


def _is_harmless(option: str, value: str) -> bool:
    if option == "-mllvm":
        return is_listed(value)
    if option == "-x":
        return value in ("hip", "cl")
    return (_MACRO if option in ("-D", "-U") else _PATH).fullmatch(value) is not None
