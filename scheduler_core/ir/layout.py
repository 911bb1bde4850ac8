"""The `target datalayout` string: pointer widths and alignments. All sizes here are in bits."""

from typing import Final, NamedTuple, final

from scheduler_core.errors import InputError

# llc supplies this layout when a module states none.
AMDGPU_LAYOUT: Final = (
    "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32"
    "-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128"
    "-v192:256-v256:256-v512:512-v1024:1024-v2048:2048"
)

FLAT: Final = 0
GLOBAL: Final = 1
REGION: Final = 2
LDS: Final = 3
CONSTANT: Final = 4
PRIVATE: Final = 5
CONSTANT_32BIT: Final = 6
BUFFER_FAT_POINTER: Final = 7
BUFFER_RESOURCE: Final = 8
BUFFER_STRIDED_POINTER: Final = 9
UNKNOWN_SPACE: Final = -1


class PointerLayout(NamedTuple):
    bits: int
    alignment: int
    index_bits: int  # address arithmetic wraps at this width


@final
class DataLayout:
    def __init__(self, text: str) -> None:
        self._pointers = {FLAT: PointerLayout(64, 64, 64)}
        self._integers = {8: 8, 16: 16, 32: 32, 64: 32}
        self._others: dict[str, int] = {}
        for entry in (text or AMDGPU_LAYOUT).split("-"):
            try:
                self._read(entry)
            except (ValueError, IndexError):
                raise InputError(f"the data layout has a bad entry {entry!r}") from None

    def pointer(self, address_space: int) -> PointerLayout:
        return self._pointers.get(address_space) or self._pointers[FLAT]

    def integer_alignment(self, bits: int) -> int:
        wide_enough = [width for width in self._integers if width >= bits]
        return self._integers[min(wide_enough) if wide_enough else max(self._integers)]

    def float_alignment(self, bits: int) -> int:
        return self._others.get(f"f{bits}", _natural_alignment(bits))

    def vector_alignment(self, bits: int) -> int:
        return self._others.get(f"v{bits}", _natural_alignment(bits))

    def _read(self, entry: str) -> None:
        parts = entry.split(":")
        if entry.startswith("p"):
            bits = int(parts[1])
            index_bits = int(parts[4]) if len(parts) > 4 else bits
            address_space = int(parts[0].lstrip("pue") or "0")
            self._pointers[address_space] = PointerLayout(bits, int(parts[2]), index_bits)
        elif entry.startswith("i"):
            self._integers[int(parts[0][1:])] = int(parts[1])
        elif entry.startswith(("f", "v")):
            self._others[parts[0]] = int(parts[1])


def wrap_signed(value: int, bits: int) -> int:
    """`value` as a two's complement number of this width."""
    if bits >= 32 and -0x8000_0000 <= value <= 0x7FFF_FFFF:
        return value  # spares the common case a detour through big integers
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def _natural_alignment(bits: int) -> int:
    return max(8, 1 << (bits - 1).bit_length())
