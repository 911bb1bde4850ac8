"""A kernel descriptor, from its directives in assembly or from its bytes in a code object.

The layout is that of LLVM's "User Guide for AMDGPU Backend".
"""

import struct
from collections.abc import Mapping
from typing import Final, NamedTuple

from scheduler_core.target.abi import USER_SGPRS
from scheduler_core.target.processors import Subtarget

_LAYOUT: Final = struct.Struct("<48xIIHH4x")  # both COMPUTE_PGM_RSRCs, properties and preloads
DESCRIPTOR_BYTES: Final = 64
WGP_MODE: Final = 1 << 29  # in COMPUTE_PGM_RSRC1


class Descriptor(NamedTuple):
    """What the hardware is told of a kernel."""

    user_sgprs: tuple[str, ...]  # those of USER_SGPRS that it asks for
    user_sgpr_count: int
    group_ids: tuple[bool, bool, bool]
    item_dimensions: int
    preloaded: tuple[int, int]  # the first word of the arguments in SGPRs, and the count
    vector_registers: int  # which may be more than it uses; 0 if that is not known
    spans_two_cus: bool  # on a GPU that has work-group processors


def descriptor_of_fields(fields: Mapping[str, int]) -> Descriptor:
    """`fields` has the values of its directives, by their names without `.amdhsa_`."""
    x, y, z = [bool(fields.get(f"system_sgpr_workgroup_id_{axis}", axis == "x")) for axis in "xyz"]
    return Descriptor(
        user_sgprs=tuple([name for name in USER_SGPRS if fields.get(f"user_sgpr_{name}")]),
        user_sgpr_count=fields.get("user_sgpr_count", 0),
        group_ids=(x, y, z),
        item_dimensions=1 + min(fields.get("system_vgpr_workitem_id", 0), 2),
        preloaded=(
            fields.get("user_sgpr_kernarg_preload_offset", 0),
            fields.get("user_sgpr_kernarg_preload_length", 0),
        ),
        vector_registers=fields.get("next_free_vgpr", 0),
        spans_two_cus=fields.get("workgroup_processor_mode", 1) != 0,
    )


def descriptor_of_bytes(data: bytes, target: Subtarget) -> Descriptor:
    """`target` must have the kernel's wave size, on which the unit of its registers depends."""
    first, second, properties, preloaded = _LAYOUT.unpack(data)
    has_high_vgprs = target.addressable_arch_vgprs > 256
    block = 16 if has_high_vgprs else 8 if target.unified_file or target.wave_size == 32 else 4
    return Descriptor(
        user_sgprs=tuple([name for bit, name in enumerate(USER_SGPRS) if properties >> bit & 1]),
        user_sgpr_count=second >> 1 & (63 if has_high_vgprs else 31),
        group_ids=(bool(second >> 7 & 1), bool(second >> 8 & 1), bool(second >> 9 & 1)),
        item_dimensions=1 + min(second >> 11 & 3, 2),
        preloaded=(preloaded >> 7, preloaded & 127),
        vector_registers=((first & 63) + 1) * block,
        spans_two_cus=first & WGP_MODE != 0,
    )
