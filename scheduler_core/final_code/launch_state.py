"""Checks a kernel's first instructions, and that it stays within what its descriptor asks for."""

from typing import Final

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.operands import FIRST_AGPR, FIRST_VGPR, VCC, VCC_BITS

# Some GPUs need a kernel to start with these, to avoid a fault of the hardware.
_WORKAROUNDS: Final = ("v_nop", "global_prefetch", "global_wb")
_BEFORE_WORKAROUNDS: Final = ("s_setreg", "s_mov_b64")


def other_start(ordinary: Code, ours: Code) -> str | None:
    """How the entry sequences differ, if they do."""
    expected, found = _entry_sequence(ordinary), _entry_sequence(ours)
    if ours.entry:  # code without preloaded arguments needs no header
        expected, found = _header(ordinary) + expected, _header(ours) + found
    if expected == found:
        return None
    ours_text, theirs = ("; ".join(each) or "nothing" for each in (found, expected))
    return f"its entry sequence is '{ours_text}', and the ordinary code's is '{theirs}'"


def exceeded_resource(code: Code, spill_bytes: int) -> str | None:
    """A field that is an expression, as in a kernel that makes calls, is not checked."""
    fields, used = code.descriptor, 0
    for each in code.instructions:
        used |= each.reads | each.writes
    vector, agprs = used >> FIRST_VGPR, 0
    if code.target.has_agprs:
        vector, agprs = (
            vector & (1 << FIRST_AGPR - FIRST_VGPR) - 1,
            (used >> FIRST_AGPR).bit_length(),
        )
    vgprs = vector.bit_length()
    needs = {
        "next_free_vgpr": max(vgprs, agprs + fields.get("accum_offset", 0) if agprs else 0),
        "accum_offset": vgprs if agprs else 0,
        "next_free_sgpr": (used & (1 << VCC) - 1).bit_length(),
        "reserve_vcc": 1 if used & VCC_BITS else 0,
        "private_segment_fixed_size": spill_bytes,
    }
    for field, needed in needs.items():
        if fields.get(field, needed) < needed:
            return f"its descriptor has {field} {fields[field]}, and its code needs {needed}"
    return None


def _header(code: Code) -> list[str]:
    return [each.text for each in code.instructions[: code.blocks[code.entry].first]]


def _entry_sequence(code: Code) -> list[str]:
    sequence: list[str] = []
    pending: list[str] = []
    for each in code.instructions[code.blocks[code.entry].first :]:
        pending.append(each.text)
        if each.opcode.name.startswith(_WORKAROUNDS):
            sequence, pending = sequence + pending, []
        elif not each.opcode.name.startswith(_BEFORE_WORKAROUNDS):
            break
    return sequence
