"""The classes of instructions, as the masks of markers name them."""

from typing import Final

from mypy_extensions import i64

from scheduler_core.target import instructions as op

ALU: Final = 0x1
VALU: Final = 0x2
SALU: Final = 0x4
MFMA: Final = 0x8
VMEM: Final = 0x10
VMEM_READ: Final = 0x20
VMEM_WRITE: Final = 0x40
DS: Final = 0x80
DS_READ: Final = 0x100
DS_WRITE: Final = 0x200
TRANS: Final = 0x400
NAMED: Final = 0x7FF
UNNAMED: Final = 0x800  # code that no mask can name, such as scalar loads and inline assembly

_PARTS: Final = {
    ALU: VALU | SALU | MFMA | TRANS,
    VMEM: VMEM_READ | VMEM_WRITE,
    DS: DS_READ | DS_WRITE,
}


def classes_of(flags: i64) -> i64:
    """The classes by which markers know an instruction. Copies and what emits no code have none."""
    if flags & (op.META | op.COPY):
        return 0
    loads, stores = flags & op.LOAD != 0, flags & op.STORE != 0
    if flags & op.VMEM:
        return VMEM | (VMEM_READ if loads else 0) | (VMEM_WRITE if stores else 0)
    if flags & op.DS:
        return DS | (DS_READ if loads else 0) | (DS_WRITE if stores else 0)
    if loads or stores or flags & (op.VALU | op.SALU) == 0:
        return UNNAMED
    if flags & op.MATRIX:
        return ALU | MFMA
    if flags & op.TRANS:
        return ALU | TRANS
    return ALU | (VALU if flags & op.VALU else 0) | (SALU if flags & op.SALU else 0)


def barred_by(mask: i64) -> i64:
    """The classes that may not cross `SCHED_BARRIER mask`."""
    allowed = mask & NAMED
    for whole, parts in _PARTS.items():
        if mask & whole:
            allowed |= parts
        elif mask & parts:
            allowed |= whole  # so that the parts decide
    return (NAMED | UNNAMED) & ~allowed
