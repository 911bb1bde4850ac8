"""What has changed in the loop that takes most of a kernel's time, in words."""

from typing import Final

from scheduler_core.results import LoopMix
from submit.code_diff.words import KINDS

_MOST_NAMED: Final = 4


def loop_changes(old: LoopMix | None, new: LoopMix | None) -> str:
    """The largest changes first; empty if there are none."""
    if old is None or new is None:
        return "" if old == new else "it now has a hot loop" if new else "its hot loop is gone"
    counts = {k: (old.instructions.get(k, 0), new.instructions.get(k, 0)) for k in KINDS}
    moved = sorted(counts, key=lambda kind: -abs(counts[kind][1] - counts[kind][0]))
    words = [f"trips {old.trips:,} → {new.trips:,}"] * (old.trips != new.trips)
    words += [
        "{} {:,} → {:,}".format(KINDS[kind], *counts[kind])
        for kind in moved[:_MOST_NAMED]
        if counts[kind][0] != counts[kind][1]
    ]
    return f"hot loop: {', '.join(words)}" if words else ""
