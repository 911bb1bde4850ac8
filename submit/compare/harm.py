"""The default gate: which of a function's changes do harm, and which are the price of a gain."""

from typing import Final, NamedTuple

from submit.compare.metrics import METRICS, TIMES
from submit.compare.pairing import Pair

SPILLS: Final = ("vgpr_spills", "excess", "sgpr_spills")
_CLEARLY: Final = 1.1  # of the modelled time, which moves by a few per cent with allocation alone
_BYTES_PER_SPILL: Final = 4
_FRAME_SLACK: Final = 16  # the stack is aligned, and has a slot for the register scavenger
# Where no time tells, a wave pays for at most this many new spills.
_SPILLS_FOR_A_WAVE: Final = 8


class Judgement(NamedTuple):
    """The metrics that a change has harmed, traded and gained."""

    harmful: list[str]
    traded: list[str]
    gained: list[str]


def judge_harm(pair: Pair) -> Judgement:
    moved = {name: METRICS[name].harm(*values) for name, values in pair.values.items()}
    worse = [name for name in ("waves", *SPILLS) if moved.get(name, 0) > 0]
    gained = [name for name in ("can_launch", "waves", *SPILLS) if moved.get(name, 0) < 0]
    harmful = [name for name in ("can_launch", "dynamic_stack") if moved.get(name, 0) > 0]
    if grown := _private_growth(pair):
        (harmful if grown > 0 else gained).append("scratch_bytes")
    times = [pair.values[name] for name in TIMES if name in pair.values]
    if times and not any(moved[name] < 0 for name in TIMES):
        harmful += [
            name for name in TIMES if pair.values[name][1] > _CLEARLY * pair.values[name][0]
        ]
    if times and not any(moved[name] > 0 for name in TIMES):
        gained += [name for name in TIMES if moved[name] < 0]
    spilled = max(moved.get("vgpr_spills", 0), moved.get("excess", 0))
    is_paid_for = bool(gained) and (bool(times) or spilled <= _SPILLS_FOR_A_WAVE)
    if harmful or not is_paid_for:
        return Judgement(harmful + worse, [], gained)
    return Judgement([], worse, gained)


def _private_growth(pair: Pair) -> float:
    """The growth of the scratch that holds variables, and not spills."""
    rows = pair.old, pair.new
    if "scratch_bytes" not in pair.values:
        return 0
    if all(row.kernel and row.after and row.has_stack_facts for row in rows):
        old, new = (row.stack.private_bytes if row.stack else 0 for row in rows)
        return new - old
    scratch, spills = pair.values["scratch_bytes"], pair.values.get("vgpr_spills", (0, 0))
    least, most = (
        max(size - _BYTES_PER_SPILL * count - _FRAME_SLACK * (count > 0), 0)
        for size, count in zip(scratch, spills, strict=True)
    )
    # Spills share slots, so the rest is only a floor, and counts only if the total moves with it.
    return most - least if (most - least) * (scratch[1] - scratch[0]) > 0 else 0
