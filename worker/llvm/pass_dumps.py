"""Counts what a function has after each of LLVM's passes, in the output of -print-after-all."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Final

from worker.diagnosis import PassCounts

_HEADER: Final = re.compile(r"^[#;]? ?\*\*\* IR Dump After (.*?) \*\*\*:?$", re.MULTILINE)
_MIR_INSTRUCTION: Final = re.compile(
    r"^(?:\d+B)?\t? +(?!successors|liveins|DBG_|BUNDLE|[};])\S.*", re.MULTILINE
)
_IR_INSTRUCTION: Final = re.compile(r"^  [%a-z].*", re.MULTILINE)
_VIRTUAL: Final = re.compile(r"%(\d+)(?:\.\w+)?:(?:vreg|areg|av|vgpr|agpr)_(\d+)")
_PHYSICAL: Final = re.compile(r"(?<=[$_])[va]gpr\d+")
_SPILL_SLOT: Final = re.compile(r"\(store \(s(\d+)\) into (%stack\.\d+(?: \+ \d+)?)")
_COUNTED: Final = {
    "spills": re.compile(r"SI_SPILL_\w*(?:SAVE|TO_VGPR)|= V_WRITELANE|\(store [^\n]* into %stack"),
    "memory accesses": re.compile(r":: \(|= load |^  store ", re.MULTILINE),
    "waits": re.compile(r"\bS_WAIT"),
}


def dump_flags(function: str) -> list[str]:
    """The flags that have llc print this function after every pass."""
    return ["-print-after-all", f"-filter-print-funcs={function}"]


def counts_after_passes(log: str) -> Iterator[PassCounts]:
    """Reads llc's stderr. Once there is MIR, passes that print the IR again are left out."""
    _, *parts = _HEADER.split(log)
    is_lowered, previous = False, ""
    counts: dict[str, int] = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        is_mir = "# Machine code for function" in text
        if is_mir or ("\ndefine " in text and not is_lowered):
            if text != previous:  # most passes change nothing
                counts = _counts(text, is_mir)
            is_lowered, previous = is_mir, text
            yield PassCounts(name, counts)


def _counts(text: str, is_mir: bool) -> dict[str, int]:
    lines = (_MIR_INSTRUCTION if is_mir else _IR_INSTRUCTION).findall(text)
    code = "\n".join(lines)
    counts = {}
    if is_mir:
        physical = len(set(_PHYSICAL.findall(code)))
        spilled = sum(int(bits) // 32 for bits, _ in set(_SPILL_SLOT.findall(text)))
        counts["vector registers"] = _virtual_pressure(lines) + physical + spilled
    counts |= {name: len(pattern.findall(code)) for name, pattern in _COUNTED.items()}
    return counts | {"instructions": len(lines)}


def _virtual_pressure(lines: list[str]) -> int:
    """The most virtual vector registers at once, each counted from its first mention to its last.

    That ignores control flow, but it errs in the same way for both compiles that are compared.
    """
    first: dict[tuple[str, str], int] = {}
    last: dict[tuple[str, str], int] = {}
    for at, line in enumerate(lines):
        for register in _VIRTUAL.findall(line):
            first.setdefault(register, at)
            last[register] = at
    changes = [0] * (len(lines) + 1)
    for register, start in first.items():
        changes[start] += int(register[1]) // 32
        changes[last[register]] -= int(register[1]) // 32
    return max(accumulate(changes))
