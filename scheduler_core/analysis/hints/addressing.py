"""Which constant offsets fit in the immediate field of a memory instruction."""

from typing import Final

from scheduler_core.ir import layout
from scheduler_core.target.processors import Subtarget

_CONSTANT_SPACES: Final = (layout.CONSTANT, layout.CONSTANT_32BIT)
_BUFFER_SPACES: Final = (
    layout.BUFFER_FAT_POINTER,
    layout.BUFFER_RESOURCE,
    layout.BUFFER_STRIDED_POINTER,
)


def offset_folds(target: Subtarget, address_space: int, offset: int, sub_dword: bool) -> bool:
    """Whether LLVM expects the offset to fit in the access. `sub_dword`: it has under 4 bytes."""
    if offset == 0:
        return True
    if address_space == layout.LDS or (address_space == layout.REGION and _has_gds(target)):
        return _unsigned(offset, 16)
    if address_space == layout.FLAT:
        return _fits_flat(target, offset)
    if address_space == layout.PRIVATE:
        return _fits_scratch(target, offset)
    if address_space in _CONSTANT_SPACES or address_space in _BUFFER_SPACES:
        if offset % 4:
            return _fits_buffer(target, offset)
        if not sub_dword or target.generation >= 12:
            return _fits_scalar(target, offset) and (offset > 0 or address_space in _BUFFER_SPACES)
    return _fits_global(target, offset)


def _fits_global(target: Subtarget, offset: int) -> bool:
    if target.generation >= 9:
        return _signed(offset, _flat_offset_bits(target))
    through_buffer = target.generation == 6 or (
        target.generation == 7 and not target.flat_for_global
    )
    return through_buffer and _fits_buffer(target, offset)


def _fits_flat(target: Subtarget, offset: int) -> bool:
    if target.generation < 9 or target.flat_offset_bugs:
        return False
    return _signed(offset, _flat_offset_bits(target)) and (offset > 0 or target.generation >= 12)


def _fits_scratch(target: Subtarget, offset: int) -> bool:
    if not target.flat_scratch:
        return _fits_buffer(target, offset)
    if offset < 0 and (target.generation == 9 or (target.flat_offset_bugs and offset % 4)):
        return False  # hardware bugs
    return _signed(offset, _flat_offset_bits(target))


def _fits_buffer(target: Subtarget, offset: int) -> bool:
    # LLVM looks only at the low 32 bits.
    return _unsigned(offset & 0xFFFF_FFFF, 23 if target.generation >= 12 else 12)


def _fits_scalar(target: Subtarget, offset: int) -> bool:
    if target.generation <= 7:
        return _unsigned(offset // 4, 8 if target.generation == 6 else 32)
    if target.generation == 8:
        return _unsigned(offset, 20)
    return _signed(offset, 24 if target.generation >= 12 else 21)


def _flat_offset_bits(target: Subtarget) -> int:
    if target.generation >= 12:
        return 24
    return 12 if target.generation == 10 else 13


def _has_gds(target: Subtarget) -> bool:
    return target.generation < 12 and not target.unified_file


def _unsigned(value: int, bits: int) -> bool:
    return value >> bits == 0


def _signed(value: int, bits: int) -> bool:
    return value >> (bits - 1) in (0, -1)
