"""What a wave finds in its registers as it starts, by the kernel's descriptor.

So two codes may get their arguments in different ways, and still be proved equal. The layout is
that of "Initial Kernel Execution State" in LLVM's "User Guide for AMDGPU Backend".
"""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.final_code.operands import EXEC
from scheduler_core.final_code.proof.memory import scalar_load
from scheduler_core.final_code.proof.places import EPOCH
from scheduler_core.final_code.proof.terms import TRUE, UNIFORM
from scheduler_core.final_code.proof.wave import Wave
from scheduler_core.target.abi import USER_SGPRS

_SYSTEM_SGPRS: Final = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z", "workgroup_info")


def start(wave: Wave) -> None:
    terms, places = wave.terms, wave.places
    values = vec[i64]()
    for place in range(places.count):
        flags: i64 = 0 if places.is_vector(place) else UNIFORM
        is_register = place < places.first_lane
        values = append(
            values, terms.name(f"{place}", flags) if is_register else terms.fresh(flags)
        )
    for half in range(2):
        values[EXEC + half] = wave.masks.word(wave.masks.launched, half)
    values[EPOCH] = terms.name("start")
    wave.enter(TRUE, values)
    if wave.code.descriptor:
        _pass_arguments(wave, wave.code.descriptor)


def _pass_arguments(wave: Wave, fields: dict[str, int]) -> None:
    terms = wave.terms
    given = [
        terms.name(f"{name} {index}")
        for name, count in USER_SGPRS.items()
        if fields.get(f"user_sgpr_{name}")
        for index in range(count)
    ]
    low, high = terms.name("kernarg_segment_ptr 0"), terms.name("kernarg_segment_ptr 1")
    first = fields.get("user_sgpr_kernarg_preload_offset", 0)
    for word in range(first, first + fields.get("user_sgpr_kernarg_preload_length", 0)):
        given.append(scalar_load(terms, low, high, 4 * word))
    given += [terms.fresh(UNIFORM) for _ in range(len(given), fields.get("user_sgpr_count", 0))]
    given += [terms.name(name) for name in _SYSTEM_SGPRS if fields.get(f"system_sgpr_{name}")]
    if not wave.code.target.architected_scratch:
        given.append(terms.name("the wave's offset in scratch"))
    for place, term in enumerate(given):
        wave.values[place] = term
