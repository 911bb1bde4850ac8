"""The GPU that the header of a code object names.

The numbers are the values of EF_AMDGPU_MACH in LLVM's "User Guide for AMDGPU Backend".
"""

from typing import Final

from scheduler_core.errors import InputError

# Each run of names has consecutive numbers, from its key on.
_RUNS: Final = {
    0x20: "gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704",
    0x28: "gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906",
    0x30: "gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031",
    0x38: "gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035 gfx1034 gfx90a",
    0x40: "gfx940 gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102",
    0x48: "gfx1200 gfx1250 gfx1151 gfx941 gfx942",
    0x4E: "gfx1201 gfx950 gfx1310 gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic",
    0x55: "gfx1152",
    0x57: "gfx1154 gfx1153 gfx12-generic gfx1251 gfx12-5-generic gfx1172 gfx1170 gfx1171",
    0x5F: "gfx9-4-generic",
    0x62: "gfx11-7-generic gfx13-generic",
}
_GPUS: Final = {
    first + at: name for first, names in _RUNS.items() for at, name in enumerate(names.split())
}
_SETTINGS: Final = {2: "-", 3: "+"}  # 0 is for a GPU without the feature, and 1 for either setting


def target_id_of(flags: int, has_settings: bool) -> str:
    """Such as gfx90a:xnack+. Only HSA's versions from 4 on have settings. Raises InputError."""
    number = flags & 0xFF
    if number not in _GPUS:
        said = f"GPU number {number:#x}, which is not known" if number else "no GPU"
        raise InputError(f"its metadata names no GPU, and its ELF header names {said}")
    target_id = _GPUS[number]
    for feature, shift in (("sramecc", 10), ("xnack", 8)):
        if has_settings and flags >> shift & 3 in _SETTINGS:
            target_id += f":{feature}{_SETTINGS[flags >> shift & 3]}"
    return target_id
