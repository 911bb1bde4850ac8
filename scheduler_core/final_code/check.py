"""The check that every order must pass before it ships.

All other checks read machine IR, where inline assembly is opaque and wait states do not exist yet.
This one reads what the GPU will run, beside the code of the user's ordinary compile, and shares no
analysis with the scheduler. It asks that ours

1. starts as the ordinary code does, and has its descriptor and metadata;
2. keeps within the registers and the scratch that it asks for;
3. has the wait states that the hardware needs, and waits for each result before it uses it;
4. has finished, at each barrier, the accesses that the ordinary code has finished there;
5. changes modes as the ordinary code does, and draws no word from the assembler.

It also tries to prove that both compute the same values. That is required where no earlier check
can vouch for them: with inline assembly, and where another LLVM has made the ordinary code.
"""

from collections.abc import Sequence
from typing import Final, final

from scheduler_core import results
from scheduler_core.final_code.assembly_file import AssemblyFile, FinalCode, is_delicate
from scheduler_core.final_code.code import Code
from scheduler_core.final_code.coverage import uncovered_access
from scheduler_core.final_code.hazards import (
    broken_clause,
    first_hazard,
    is_too_new,
    unknown_hazard,
)
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.launch_state import exceeded_resource, other_start
from scheduler_core.final_code.outline import Key, outline_differences
from scheduler_core.final_code.proof.equivalence import Proof
from scheduler_core.final_code.proof.terms import Unproved
from scheduler_core.target.processors import Subtarget

_MODE_CHANGES: Final = ("s_setreg", "s_round_mode", "s_denorm_mode")
_NO_CODE: Final = "one of the two compiles has no code for it"
_PRELOADED: Final = "user_sgpr_kernarg_preload_length"
_USER_SGPRS: Final = "user_sgpr_count"


@final
class Judgement:
    def __init__(self, objection: str | None, unproved: str | None = None) -> None:
        self.objection = objection  # why the code must not ship, as a clause
        self.unproved = unproved  # where the proof has failed

    def proof(self) -> results.Proof:
        return "unproved" if self.objection or self.unproved else "equal"


def judge(
    ordinary: AssemblyFile,
    ours: AssemblyFile,
    name: str,
    is_by_another_llvm: bool = False,
    assembler_messages: Sequence[str] = (),
) -> Judgement:
    """Holds our code of one function against the ordinary code."""
    reference, own = ordinary.function(name), ours.function(name)
    if reference is None or own is None:
        return Judgement(_NO_CODE)
    if fault := ordinary.fault_of(name):
        return Judgement(fault)
    if assembler_messages:
        return Judgement(f"the assembler says of our code: {assembler_messages[0]}")
    objection = (
        ours.fault_of(name)
        or other_start(reference.code, own.code)
        or _other_outline(ordinary, ours, name)
        or _unchecked_hazard(reference.code, own.code, is_by_another_llvm)
    )
    return Judgement(objection) if objection else _proved(reference, own, is_by_another_llvm)


def objection_to_advice(ordinary: AssemblyFile, other: AssemblyFile, name: str) -> str | None:
    """Why a flag or an attribute, with which the compiler has made `other`, must not be advised.

    LLVM vouches for its own code, except around inline assembly and copies to LDS.
    """
    if not is_delicate(ordinary.texts.get(name, "")):
        return None
    reference, own = ordinary.function(name), other.function(name)
    if reference is None or own is None:
        return _NO_CODE
    if any(each.is_inline for each in _mode_changes(reference.code)):
        return judge(ordinary, other, name).objection
    return other.fault_of(name) or uncovered_access(reference.waits, own.waits, None)


def objection_to_another_llvm(target: Subtarget) -> str | None:
    """Why no code for this GPU can ship that the ordinary compile's own LLVM has not made."""
    if not is_too_new(target):
        return None
    return f"our code would come from an older LLVM, which may lack a workaround for {target.name}"


def _other_outline(ordinary: AssemblyFile, ours: AssemblyFile, name: str) -> str | None:
    expected, found = ordinary.outline(), ours.outline()
    preloaded, count = Key(name, _PRELOADED), Key(name, _USER_SGPRS)
    dropped, given = expected.get(preloaded), expected.get(count)
    if isinstance(dropped, int) and isinstance(given, int) and found.get(preloaded) == 0:
        expected = expected | {preloaded: 0, count: given - dropped}  # ours loads its arguments
    for symbol, difference in outline_differences(expected, found):
        if symbol == name or symbol not in ordinary.texts:
            return f"unlike in the ordinary compile, {difference}"
    return None


def _unchecked_hazard(theirs: Code, code: Code, is_by_another_llvm: bool) -> str | None:
    if is_by_another_llvm and (objection := objection_to_another_llvm(code.target)):
        return objection
    if statement := unknown_hazard(code):
        return f"the hazards of '{statement}' on {code.target.name} cannot be checked"
    # These rules may not hold everywhere, so they bind ours only where the ordinary code obeys.
    if (clause := broken_clause(code)) and not broken_clause(theirs):
        return clause
    hazard = first_hazard(code, is_cautious=True)
    return hazard if hazard and not first_hazard(theirs, is_cautious=True) else None


def _proved(reference: FinalCode, own: FinalCode, is_by_another_llvm: bool) -> Judgement:
    """The proof, and the checks that are sharper with it."""
    proof: Proof | None = None
    unproved: str | None = None
    try:
        proof = Proof(reference.code, own.code)
    except Unproved as failure:
        unproved = str(failure)
        if need := _need_for_proof(reference.code, own.code, is_by_another_llvm):
            return Judgement(f"{need}, and our code is not proved equal: {unproved}", unproved)
    objection = exceeded_resource(own.code, proof.spill_bytes() if proof else 0)
    counterparts = proof.counterparts() if proof else None
    return Judgement(
        objection or uncovered_access(reference.waits, own.waits, counterparts), unproved
    )


def _need_for_proof(theirs: Code, code: Code, is_by_another_llvm: bool) -> str | None:
    if is_by_another_llvm:
        return "another LLVM makes the ordinary code"
    if theirs.has_inline_assembly or code.has_inline_assembly:
        return "it has inline assembly"
    if _modes(theirs) != _modes(code):
        return "the two codes set other modes"
    return None


def _mode_changes(code: Code) -> list[Instruction]:
    return [each for each in code.instructions if each.opcode.name.startswith(_MODE_CHANGES)]


def _modes(code: Code) -> set[str]:
    """The kinds and constants of its changes. LLVM may merge or copy blocks in one compile only."""
    return {e.text.partition("),")[0] if e.reads else e.text for e in _mode_changes(code)}
