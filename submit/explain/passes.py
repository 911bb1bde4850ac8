"""Finds the first pass after which two compiles of a function differ in a way that lasts."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct
from rapidfuzz.distance import Indel

from worker.diagnosis import PassCounts

# A gap counts if it is at least this share of the old count at the end, and at least this large.
_LEAST_SHARE: Final = 0.04
_LEAST_GAP: Final = 2


class Divergence(Struct, frozen=True, kw_only=True):
    """Where the gap in one measure opens for good."""

    measure: str
    after: str  # the pass; empty if the gap is there from the first one on
    values: tuple[int, int]  # old and new, after that pass
    final: tuple[int, int]


def first_divergent_passes(
    old: Sequence[PassCounts], new: Sequence[PassCounts]
) -> list[Divergence]:
    """One for each measure that ends far enough apart.

    The effect of a pass that only one compiler has shows at the next pass that both have.
    """
    names = ([_command_line_name(each.name) for each in side] for side in (old, new))
    blocks = Indel.opcodes(*names).as_matching_blocks()
    pairs = [(old[i + at], new[j + at]) for i, j, size in blocks for at in range(size)]
    measures = pairs[-1][1].counts if pairs else {}
    return list(filter(None, (_divergence(measure, pairs) for measure in measures)))


def _divergence(measure: str, pairs: list[tuple[PassCounts, PassCounts]]) -> Divergence | None:
    series = [
        (new.name, old.counts[measure], new.counts[measure])
        for old, new in pairs
        if measure in old.counts and measure in new.counts
    ]
    if not series:
        return None
    _, last_old, last_new = series[-1]
    least = max(_LEAST_GAP, _LEAST_SHARE * last_old)
    if abs(last_new - last_old) < least:
        return None
    # Go back from the end while at least half of the smallest gap that counts is still there.
    sign, at = 1 if last_new > last_old else -1, len(series) - 1
    while at and sign * (series[at - 1][2] - series[at - 1][1]) >= least / 2:
        at -= 1
    name, old_value, new_value = series[at]
    is_in_input = at == 0 and name == pairs[0][1].name
    return Divergence(
        measure=measure,
        after="" if is_in_input else name,
        values=(old_value, new_value),
        final=(last_old, last_new),
    )


def _command_line_name(title: str) -> str:
    """Titles change between releases more often than the names in their parentheses."""
    return title.rpartition("(")[2].replace("amdgpu-", "")
