"""The check that every order must pass before it ships.

All other checks read machine IR, where inline assembly is opaque and wait states do not exist yet.
This one reads what the GPU will run, beside the code of the user's ordinary compile, and shares no
analysis with the scheduler. It asks that ours

1. starts as the ordinary code does, and has its descriptor and metadata;
2. keeps within the registers and the scratch that it asks for;
3. has the wait states that the hardware needs, and waits for each result before it uses it;
4. has finished, at each barrier, the accesses that the ordinary code has finished there;
5. changes modes as the ordinary code does, and is proved to compute the same values.

The proof is tried for every kernel. It is required where nothing else would notice a difference.
"""

from typing import Final, final

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.coverage import uncovered_access
from scheduler_core.final_code.hazards import (
    broken_clause,
    first_hazard,
    is_too_new,
    unknown_hazard,
)
from scheduler_core.final_code.launch_state import exceeded_resource, other_start
from scheduler_core.final_code.proof.equivalence import Proof
from scheduler_core.final_code.proof.terms import Unproved
from scheduler_core.final_code.waits import Waits
from scheduler_core.target.processors import Subtarget

_MODE_CHANGES: Final = ("s_setreg", "s_round_mode", "s_denorm_mode")


@final
class Judgement:
    def __init__(self, objection: str | None, unproved: str | None) -> None:
        self.objection = objection  # why the code must not ship
        self.unproved = unproved  # why it was not proved equal

    def is_proved(self) -> bool:
        return self.objection is None and self.unproved is None


@final
class FinalCode:
    """One function's assembly, with what is known of it alone."""

    def __init__(self, assembly: str, target: Subtarget) -> None:
        self.code = Code(assembly, target)
        self.waits = Waits(self.code)
        # A pair of instructions with which the hardware would compute wrong results.
        self.fault = self.waits.early_use or first_hazard(self.code)


def judge(ordinary: FinalCode, ours: FinalCode, is_by_another_llvm: bool) -> Judgement:
    """Holds our code of a kernel against the ordinary code, which must have no fault itself.

    The caller compares what lies outside the function, with `outline`.
    """
    theirs, code = ordinary.code, ours.code
    objection = ours.fault or other_start(theirs, code) or _unchecked(code, is_by_another_llvm)
    if objection is None and (clause := broken_clause(code)) and not broken_clause(theirs):
        objection = clause
    if objection is not None:
        return Judgement(objection, None)
    proof: Proof | None = None
    unproved: str | None = None
    try:
        proof = Proof(theirs, code)
    except Unproved as failure:
        unproved = str(failure)
        if need := _need_for_proof(theirs, code, is_by_another_llvm):
            return Judgement(f"{need}, and it is not proved equal: {unproved}", unproved)
    objection = exceeded_resource(code, proof.spill_bytes() if proof else 0)
    counterparts = proof.counterparts() if proof else None
    return Judgement(
        objection or uncovered_access(ordinary.waits, ours.waits, counterparts), unproved
    )


def _unchecked(code: Code, is_by_another_llvm: bool) -> str | None:
    if is_by_another_llvm and is_too_new(code.target):
        return (
            f"another LLVM makes its code, and may lack a workaround that {code.target.name} needs"
        )
    statement = unknown_hazard(code)
    return statement and f"the hazards of '{statement}' on {code.target.name} are not known"


def _need_for_proof(theirs: Code, code: Code, is_by_another_llvm: bool) -> str | None:
    if is_by_another_llvm:
        return "another LLVM makes its code"
    if theirs.has_inline_assembly or code.has_inline_assembly:
        return "it has inline assembly"
    if _mode_changes(theirs) != _mode_changes(code):
        return "it changes modes otherwise than the ordinary code"
    return None


def _mode_changes(code: Code) -> set[str]:
    """Their kinds and constants, since LLVM may merge or copy blocks in one compile only."""
    changes = [each for each in code.instructions if each.opcode.name.startswith(_MODE_CHANGES)]
    return {each.text.partition("),")[0] if each.reads else each.text for each in changes}
