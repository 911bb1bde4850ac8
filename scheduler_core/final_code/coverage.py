"""Checks that our waits cover each access that those of the ordinary code cover.

A wait such as `vmcnt(12)` says how many accesses may be unfinished, and not which. So moving loads
ahead of a copy to LDS leaves the copy unfinished at the barrier, though no wait has changed.

Accesses to LDS must have ended wherever they have in the ordinary code, even if that is by luck.
Those to other memory often end early only because their result is used early. So they must have
ended only where the ordinary code waits for them without needing a register.
"""

from collections import Counter
from typing import Final

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.counters import LOADS, LOCAL, STORES
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import LDS
from scheduler_core.final_code.waits import Checkpoint, Waits

_COPY: Final = "a copy to LDS"
_LOCAL: Final = "an access to LDS"
_LOAD: Final = "a load"
_STORE: Final = "a store"
_ANY_NUMBER: Final = 1 << 30


def uncovered_access(
    ordinary: Waits, ours: Waits, counterparts: dict[int, set[int]] | None
) -> str | None:
    """The first one, in words. `counterparts` are from the proof; without it, only counts tell."""
    if counterparts is None:
        return _by_counts(ordinary, ours)
    references = {each.at: each for each in ordinary.checkpoints}
    for checkpoint in ours.checkpoints:
        places = counterparts.get(checkpoint.at, set())
        theirs = [references[at] for at in places if at in references]
        for at, runs in checkpoint.unfinished.items():
            access = ours.code.instructions[at]
            if theirs and not any(
                _most_runs(ordinary.code, each, _kind_of(access), counterparts.get(at)) >= runs
                for each in theirs
            ):
                return _unfinished(f"'{access.text}'", ours.code.instructions[checkpoint.at].text)
    return None


def _most_runs(code: Code, checkpoint: Checkpoint, kind: str, places: set[int] | None) -> int:
    """How many runs of an access may be unfinished, going by the ordinary code's at `places`."""
    if places is None or not _relies_on(code, checkpoint, kind):  # the former for a spill
        return _ANY_NUMBER
    return max([checkpoint.unfinished.get(at, 0) for at in places])


def _relies_on(code: Code, checkpoint: Checkpoint, kind: str) -> bool:
    """Whether this checkpoint of the ordinary code may rely on the end of such accesses."""
    opcode = code.instructions[checkpoint.at].opcode
    if kind == _COPY or (kind == _LOCAL and opcode.is_barrier):
        return True
    if opcode.unit == LDS and not opcode.is_atomic:
        return False
    has_own_queue = kind == _STORE and code.target.generation >= 10
    return (LOCAL if kind == _LOCAL else STORES if has_own_queue else LOADS) in checkpoint.awaited


def _kind_of(access: Instruction) -> str:
    if access.is_copy_to_lds:
        return _COPY
    return _LOCAL if access.opcode.unit == LDS else _LOAD if access.results else _STORE


def _by_counts(ordinary: Waits, ours: Waits) -> str | None:
    """Pairs the checkpoints of each kind by rank, those with the most unfinished accesses first."""
    expected, found = _counts(ordinary, True), _counts(ours, False)
    if missing := expected.keys() - found.keys():
        return f"our code has no '{min(missing)[0]}', as the ordinary code has"
    for (checkpoint, kind), most in expected.items():
        counts = found[checkpoint, kind]
        if any(count > most[min(rank, len(most) - 1)] for rank, count in enumerate(counts)):
            return _unfinished(kind, checkpoint)
    return None


def _counts(waits: Waits, is_ordinary: bool) -> dict[tuple[str, str], list[int]]:
    """By the kind of checkpoint and of access: how many may be unfinished at each such point."""
    code, counts = waits.code, dict[tuple[str, str], list[int]]()
    for checkpoint in waits.checkpoints:
        unfinished: Counter[str] = Counter()
        for at, runs in checkpoint.unfinished.items():
            if not code.instructions[at].is_spill:
                unfinished[_kind_of(code.instructions[at])] += runs
        instruction = code.instructions[checkpoint.at]
        policy = [f"{k}:{v}" for k, v in instruction.modifiers.items() if not k.startswith("off")]
        name = " ".join([instruction.opcode.name, *policy])
        for kind in (_COPY, _LOCAL, _LOAD, _STORE):
            is_free = is_ordinary and not _relies_on(code, checkpoint, kind)
            counts.setdefault((name, kind), []).append(_ANY_NUMBER if is_free else unfinished[kind])
    return {key: sorted(each, reverse=True) for key, each in counts.items()}


def _unfinished(access: str, checkpoint: str) -> str:
    return f"{access} may not have ended at '{checkpoint}', as it has in the ordinary code"
