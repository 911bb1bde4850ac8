"""The first pass after which two compiles of a function differ in a way that lasts."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Final, NamedTuple

from msgspec import Struct
from rapidfuzz.distance import Indel

from submit.explain.question import PlainCompile

REGISTERS: Final = "vector registers"

_HEADER: Final = re.compile(r"^[#;]? ?\*\*\* IR Dump After (.*?) \*\*\*:?$", re.MULTILINE)
_MIR_INSTRUCTION: Final = re.compile(
    r"^(?:\d+B)?\t? +(?!successors|liveins|DBG_|BUNDLE|[};])\S.*", re.M
)
_IR_INSTRUCTION: Final = re.compile(r"^  [%a-z].*", re.MULTILINE)
_VIRTUAL: Final = re.compile(r"%(\d+)(?:\.\w+)?:(?:vreg|areg|av|vgpr|agpr)_(\d+)")
_PHYSICAL: Final = re.compile(r"(?<=[$_])[va]gpr\d+")
_COUNTED: Final = {
    "spills": re.compile(r"SI_SPILL_\w*(?:SAVE|TO_VGPR)|= V_WRITELANE|\(store [^\n]* into %stack"),
    "memory accesses": re.compile(r":: \(|= load |^  store ", re.MULTILINE),
    "waits": re.compile(r"\bS_WAIT"),
}
_LEAST_SHARE: Final = 0.04
_LEAST_GAP: Final = 2


class Parting(Struct, frozen=True, kw_only=True):
    """Where the gap in one measure opens for good."""

    measure: str
    after: str  # the pass; empty if the gap is there from the first one on
    values: tuple[int, int]  # after it
    final: tuple[int, int]


class _Dump(NamedTuple):
    name: str
    measures: dict[str, int]


def partings(old: PlainCompile, new: PlainCompile, seconds: float) -> list[Parting]:
    """Passes that only one side has count for the next that both have. Raises LlvmError."""
    a, b = (list(_dumps(each, seconds)) for each in (old, new))
    blocks = Indel.opcodes(
        *([_argument(d.name) for d in side] for side in (a, b))
    ).as_matching_blocks()
    pairs = [(a[i + at], b[j + at]) for i, j, size in blocks for at in range(size)]
    measures = (REGISTERS, *_COUNTED, "instructions")
    return list(filter(None, (_parting(each, pairs) for each in measures)))


def _parting(measure: str, dumps: list[tuple[_Dump, _Dump]]) -> Parting | None:
    series = [
        (b.name, a.measures[measure], b.measures[measure])
        for a, b in dumps
        if measure in a.measures and measure in b.measures
    ]
    if not series:
        return None
    _, last_old, last_new = series[-1]
    sign, least = 1 if last_new > last_old else -1, max(_LEAST_GAP, _LEAST_SHARE * last_old)
    if abs(last_new - last_old) < least:
        return None
    at = len(series) - 1
    while at and sign * (series[at - 1][2] - series[at - 1][1]) >= least / 2:
        at -= 1
    name, old, new = series[at]
    is_first = name == dumps[0][1].name and at == 0
    return Parting(
        measure=measure,
        after="" if is_first else name,
        values=(old, new),
        final=(last_old, last_new),
    )


def _dumps(compile: PlainCompile, seconds: float) -> Iterator[_Dump]:
    flags = [*compile.flags, "-print-after-all", f"-filter-print-funcs={compile.name}"]
    log = compile.llc.run(compile.shard.text, compile.shard.target, flags, seconds).stderr
    _, *parts = _HEADER.split(log)
    is_lowered, last = False, ""
    measures: dict[str, int] = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        is_mir = "# Machine code for function" in text
        if is_mir or ("\ndefine " in text and not is_lowered):
            is_lowered, measures = is_mir, measures if text == last else _measures(text, is_mir)
            last = text
            yield _Dump(name, measures)


def _measures(text: str, is_mir: bool) -> dict[str, int]:
    lines = (_MIR_INSTRUCTION if is_mir else _IR_INSTRUCTION).findall(text)
    code = "\n".join(lines)
    found = {name: len(pattern.findall(code)) for name, pattern in _COUNTED.items()}
    found["instructions"] = len(lines)
    if is_mir:
        found[REGISTERS] = _pressure(lines) + len(set(_PHYSICAL.findall(code))) + _spilled(text)
    return found


def _pressure(lines: list[str]) -> int:
    """A virtual register counts from its first mention to its last. That is fair to both."""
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


def _spilled(text: str) -> int:
    slots = set(re.findall(r"\(store \(s(\d+)\) into (%stack\.\d+(?: \+ \d+)?)", text))
    return sum(int(bits) // 32 for bits, _ in slots)


def _argument(name: str) -> str:
    """Titles change between releases more often than the names on the command line."""
    return name.rpartition("(")[2].replace("amdgpu-", "")
