"""Pairs the loops of two versions, and the instructions of two loops."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product, zip_longest
from typing import Final

from rapidfuzz.distance import Indel

from submit.code_diff.version import Line, Part

_NAMES: Final = re.compile(r"(?<=\b[vsa])(?:\d+\b|\[\d+:\d+\])|_e(?:32|64)\b|(?<=\.LBB)\w+")
_SPELLINGS: Final = re.compile(r"\bvcc(?:_lo)?\b")
_COPY_OR_PADDING: Final = re.compile(
    r"(?:[vs]_mov_b\d+\w* \S+, [vs][\d[]|s_nop|s_delay_alu|s_clause)"
)
_MATTERS_WHERE: Final = ("load", "store", "lds", "scalar-load", "scratch", "wait", "barrier")
_MOST_CANDIDATES: Final = 200

Pairs = list[tuple[int | None, int | None]]


def pair_loops(old: list[Part], new: list[Part]) -> Iterator[tuple[Part | None, Part | None]]:
    """In their order if the nests are alike, and else by what they are made of."""
    if [each.depth for each in old] == [each.depth for each in new]:
        yield from zip(old, new, strict=True)
        return
    left, right = dict(enumerate(old)), dict(enumerate(new))
    candidates = product(_heaviest(old), _heaviest(new))
    for a, b in sorted(candidates, key=lambda pair: -_likeness(old[pair[0]], new[pair[1]])):
        if a in left and b in right:
            yield left.pop(a), right.pop(b)
    yield from ((each, None) for each in left.values())
    yield from ((None, each) for each in right.values())


def align(old: list[Line], new: list[Line]) -> Pairs:
    """The rows of a side-by-side view. It also marks each line that has no equal beside it."""
    numbers: dict[str, int] = {}
    # An edit moves lines, so they count only where the source is evidently the same.
    by_place = {each.place for each in old} == {each.place for each in new}
    a, b = (
        [numbers.setdefault(_key(each, by_place), len(numbers)) for each in side]
        for side in (old, new)
    )
    pairs: Pairs = []
    lone: tuple[list[int], list[int]] = [], []
    i = j = 0
    for start_a, start_b, size in Indel.opcodes(a, b).as_matching_blocks():
        pairs += zip_longest(range(i, start_a), range(j, start_b))
        lone[0].extend(range(i, start_a))
        lone[1].extend(range(j, start_b))
        i, j = start_a + size, start_b + size
        pairs += zip(range(start_a, i), range(start_b, j), strict=True)
    _mark([(old[at], a[at]) for at in lone[0]], Counter(b[at] for at in lone[1]))
    _mark([(new[at], b[at]) for at in lone[1]], Counter(a[at] for at in lone[0]))
    return pairs


def _mark(lone: list[tuple[Line, int]], elsewhere: Counter[int]) -> None:
    for line, key in lone:
        elsewhere[key] -= 1
        if elsewhere[key] >= 0:
            line.mark = "moved" if line.kind in _MATTERS_WHERE else "minor"
        else:
            line.mark = "minor" if _COPY_OR_PADDING.match(line.text) else "only"


def _key(line: Line, by_place: bool) -> str:
    """An instruction without its encoding, its registers' numbers and its slot of scratch."""
    if line.kind == "scratch":
        return line.text.partition(" ")[0]
    is_placed = by_place and line.kind in ("load", "store", "lds")
    return _SPELLINGS.sub("s", _NAMES.sub("", line.text)) + line.place * is_placed


def _heaviest(loops: list[Part]) -> list[int]:
    order = sorted(range(len(loops)), key=lambda at: -loops[at].time)
    return order[:_MOST_CANDIDATES]


def _likeness(old: Part, new: Part) -> float:
    """Shares are compared, so that a loop is like its unrolled self."""
    a, b = len(old.lines), len(new.lines)
    return sum(
        min(count / a, new.mnemonics[name] / b) for name, count in old.mnemonics.items() if b
    )
