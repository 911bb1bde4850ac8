"""Cycles of the innermost loops of compiled functions, from llvm-mca."""

import re
import subprocess
from typing import Final

_MCA: Final = "llvm-mca-22"
TRIPS: Final = 4
_LIMIT_SECONDS: Final = 10
_BLOCK_START: Final = re.compile(r"^(?=\.LBB\d+_\d+:|; %bb\.\d+:)", re.MULTILINE)
_FIRST_MFMA_SOURCE: Final = re.compile(r"^(v_mfma\w+ [^,]+, [va])(?:\[(\d+):(\d+)\]|\d+)")
_INSTRUCTION: Final = re.compile(r"^\t([a-z]\w*[^;\n]*)", re.MULTILINE)


def inner_loops(assembly: str) -> list[list[str]]:
    """The instructions of each innermost loop of one function, blocks in layout order."""
    blocks = _BLOCK_START.split(assembly)
    loops = []
    for header in blocks:
        if "This Inner Loop Header" in header:
            member = f"in Loop: Header={header[2 : header.find(':')]} "
            body = [block for block in blocks if block is header or member in block]
            loops.append([line for block in body for line in _INSTRUCTION.findall(block)])
    return loops


def loop_cycles(assembly: str, mcpu: str) -> float | None:
    """Cycles for one trip of each innermost loop, summed. None if none, or if llvm-mca hangs."""
    loops = inner_loops(assembly)
    try:
        return sum(_cycles(loop, mcpu) for loop in loops) if loops else None
    except subprocess.TimeoutExpired:
        return None


def _cycles(loop: list[str], mcpu: str) -> float:
    views = ["-all-views=false", "-summary-view", "-skip-unsupported-instructions=any"]
    command = [_MCA, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", f"-iterations={TRIPS}", *views]
    source = "".join(_FIRST_MFMA_SOURCE.sub(_last_registers, line) + "\n" for line in loop)
    done = subprocess.run(
        command, input=source, capture_output=True, text=True, check=True, timeout=_LIMIT_SECONDS
    )
    return int(re.findall(r"Total Cycles: +(\d+)", done.stdout)[0]) / TRIPS


def _last_registers(source: re.Match[str]) -> str:
    """Points an MFMA's first source at the last registers.

    llvm-mca 22 can loop for ever on the read delay of an MFMA's first source, so that operand is
    pointed at other registers. The `s_waitcnt` for its load still stalls.
    """
    extra = int(source[3]) - int(source[2]) if source[2] else 0
    return f"{source[1]}[{255 - extra}:255]"
