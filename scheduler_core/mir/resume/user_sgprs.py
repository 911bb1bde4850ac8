"""Repairs of the user SGPR count, which MIR does not hold: llc adds up the arguments it lists."""

import re
from typing import Final

from scheduler_core.mir.function_info import info_field, info_section, info_span

_NO_PRELOAD: Final = re.compile(r"^(  numKernargPreloadSGPRs: +)0$", re.MULTILINE)
_FIRST_SYSTEM_SGPR: Final = re.compile(r"^    workGroupIDX: +\{ reg: '\$sgpr(\d+)' \}", re.M)
_USER_SGPR: Final = re.compile(
    r"\n    (?:privateSegmentBuffer|dispatchPtr|queuePtr|kernargSegmentPtr|dispatchID"
    r"|flatScratchInit|implicitBufferPtr): +\{ reg: '([^']*)' \}"
)


def with_padding_declared(text: str) -> str:
    """Declares a kernel's padding as preloaded arguments.

    gfx11 pads a kernel's user SGPRs, and MIR does not say so. The descriptor would then have the
    work-group id put where the code does not look for it. The parser counts preloaded arguments as
    user SGPRs, and gfx11 has no other use for them.
    """
    start, end = info_span(text)
    info = text[start:end]
    system = _FIRST_SYSTEM_SGPR.search(info)
    # A shader's arguments are no gap.
    if system is None or not _NO_PRELOAD.search(info) or "numWaveDispatchSGPRs: 0" not in info:
        return text
    padding = _unlisted(info_section(text))
    if padding <= 0:
        return text
    first = int(system.group(1)) - padding
    preload = f"    firstKernArgPreloadReg: {{ reg: '$sgpr{first}' }}\n"
    info = info[: system.start()] + preload + info[system.start() :]
    return text[:start] + _NO_PRELOAD.sub(rf"\g<1>{padding}", info) + text[end:]


def without_callee_user_sgprs(text: str) -> str:
    """Removes the user SGPRs of a function that is no kernel.

    For PAL, which merges the counts of all functions into the one register of the kernel. A
    callable function has no user SGPRs, but the parser counts those of the calling convention.
    Nothing reads them once instructions are selected.
    """
    if info_field(text, "isEntryFunction") != "false":
        return text
    start, end = info_span(text)
    return text[:start] + _USER_SGPR.sub("", text[start:end]) + text[end:]


def undeclarable_user_sgprs(text: str) -> bool:
    """Whether it has preloaded arguments or padding, for which older MIR has no key."""
    info = info_section(text)
    return info_field(info, "numKernargPreloadSGPRs") is None and _unlisted(info) > 0


def _unlisted(info: str) -> int:
    """How many SGPRs ahead of a kernel's work-group id belong to no listed argument."""
    system = _FIRST_SYSTEM_SGPR.search(info)
    if system is None or info_field(info, "isEntryFunction") != "true":
        return 0
    listed = sum([names.count("sgpr") for names in _USER_SGPR.findall(info)])
    return int(system.group(1)) - listed
