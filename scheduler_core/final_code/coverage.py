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
from scheduler_core.final_code.counters import queues_of
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import LDS
from scheduler_core.final_code.waits import Checkpoint, Waits

_COPY: Final = "copy to LDS"
_LOCAL: Final = "access to LDS"
_OTHER: Final = "access to memory"


def uncovered_access(
    ordinary: Waits, ours: Waits, counterparts: dict[int, set[int]] | None
) -> str | None:
    """The first one, in words. `counterparts` are from the proof; without it, only counts tell."""
    if counterparts is None:
        return _by_counts(ordinary, ours)
    references = {each.at: each for each in ordinary.checkpoints}
    for checkpoint in ours.checkpoints:
        theirs = [
            references[at] for at in counterparts.get(checkpoint.at, set()) if at in references
        ]
        for access, runs in checkpoint.unfinished.items() if theirs else {}.items():
            if access in counterparts and not any(
                _allows(ordinary.code, each, counterparts[access], runs) for each in theirs
            ):
                first, second = (ours.code.instructions[at].text for at in (access, checkpoint.at))
                return _unfinished(f"'{first}'", second)
    return None


def _unfinished(access: str, checkpoint: str) -> str:
    return f"{access} may not have ended at '{checkpoint}', as it has in the ordinary code"


def _allows(code: Code, checkpoint: Checkpoint, accesses: set[int], runs: int) -> bool:
    for at in accesses:
        if not _must_end(code, checkpoint, at) or checkpoint.unfinished.get(at, 0) >= runs:
            return True
    return False


def _must_end(code: Code, checkpoint: Checkpoint, at: int) -> bool:
    """Whether this checkpoint may rely on the end of that access."""
    access, opcode = code.instructions[at], code.instructions[checkpoint.at].opcode
    kind = _kind_of(access)
    if kind == _COPY:
        return opcode.is_barrier or opcode.unit == LDS
    if kind == _LOCAL and opcode.is_barrier:
        return True
    is_ordering = opcode.unit != LDS or opcode.is_atomic
    return is_ordering and not checkpoint.awaited.isdisjoint(
        queues_of(access, code.target.generation)
    )


def _kind_of(access: Instruction) -> str:
    return _COPY if access.is_copy_to_lds else _LOCAL if access.opcode.unit == LDS else _OTHER


def _by_counts(ordinary: Waits, ours: Waits) -> str | None:
    """Pairs the checkpoints of each kind by rank, those with the most unfinished accesses first."""
    expected, found = _counts(ordinary), _counts(ours)
    if unpaired := expected.keys() ^ found.keys():
        return f"only one of the two codes has '{min(unpaired)[0]}'"
    for key, counts in found.items():
        most = expected[key]
        if any(count > most[min(rank, len(most) - 1)] for rank, count in enumerate(counts)):
            return _unfinished(f"some {key[1]}", key[0])
    return None


def _counts(waits: Waits) -> dict[tuple[str, str], list[int]]:
    """By the kind of checkpoint and of access: how many may be unfinished at each such point."""
    counts: dict[tuple[str, str], list[int]] = {}
    for checkpoint in waits.checkpoints:
        unfinished: Counter[str] = Counter()
        for at, runs in checkpoint.unfinished.items():
            if _kind_of(waits.code.instructions[at]) != _OTHER and _must_end(
                waits.code, checkpoint, at
            ):
                unfinished[_kind_of(waits.code.instructions[at])] += runs
        instruction = waits.code.instructions[checkpoint.at]
        policy = [f"{k}:{v}" for k, v in instruction.modifiers.items() if not k.startswith("off")]
        name = " ".join([instruction.opcode.name, *policy])
        for kind in (_COPY, _LOCAL):
            counts.setdefault((name, kind), []).append(unfinished[kind])
    return {key: sorted(each, reverse=True) for key, each in counts.items()}
