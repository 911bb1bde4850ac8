"""The processors of LLVM 19 to 24, and the sizes of their register files and LDS.

Sources: which family a name belongs to follows the feature bits in LLVM's `MCSubtargetInfo`.
Register counts, granules and LDS sizes are those that llc 22 shows in its occupancy figures and
program descriptors; tests/conformance holds every row of the table against it. LDS blocks are
the hardware's, which docs/occupancy.md gives the sources of.
"""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Final, final

from scheduler_core.errors import InputError, UnknownGpu

MAX_WORKGROUP_SIZE: Final = 1024
_KIB: Final = 1024
_DYNAMIC_VGPR_BLOCKS: Final = 8


@final
class Family:
    """Processors with equal resources. VGPR figures are for the default wave size."""

    def __init__(
        self,
        names: str,
        generation: int,
        max_waves: int,
        vgprs: int,
        granule: int,
        lds_kib: int,
        lds_block: int,
        traits: str = "",
    ) -> None:
        self.names = names.split()
        self.generation = generation
        self.max_waves = max_waves
        self.vgprs = vgprs
        self.granule = granule
        self.lds_bytes = lds_kib * _KIB
        self.lds_block = lds_block
        self.traits = traits.split()


_GFX6: Final = "gfx600 gfx601 gfx602 tahiti pitcairn verde oland hainan generic"
_GFX7: Final = "gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 kaveri hawaii kabini mullins bonaire"
_GFX9: Final = "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c gfx9-generic"
_GFX101: Final = "gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic"
_GFX103: Final = "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"
_CDNA3_TRAITS: Final = "xnack agprs unified architected-scratch"

FAMILIES: Final = (
    # names, generation, waves per EU, VGPRs per lane, VGPR granule, LDS KiB, LDS block, traits
    Family(_GFX6, 6, 10, 256, 4, 32, 256),
    Family("generic-hsa", 7, 10, 256, 4, 32, 256),
    Family(_GFX7, 7, 10, 256, 4, 64, 512),
    Family("gfx801 gfx810 carrizo stoney", 8, 10, 256, 4, 64, 512, "xnack"),
    Family("gfx802 gfx805 iceland tonga tongapro", 8, 10, 256, 4, 64, 512, "sgpr-init-bug"),
    Family("gfx803 fiji polaris10 polaris11", 8, 10, 256, 4, 64, 512),
    Family(_GFX9, 9, 10, 256, 4, 64, 512, "xnack"),
    Family("gfx908", 9, 10, 256, 4, 64, 512, "xnack agprs"),
    Family("gfx90a", 9, 8, 512, 8, 64, 512, "xnack agprs unified"),
    Family("gfx942 gfx9-4-generic", 9, 8, 512, 8, 64, 512, _CDNA3_TRAITS),
    Family("gfx950", 9, 8, 512, 8, 160, 1280, _CDNA3_TRAITS),
    Family(_GFX101, 10, 20, 1024, 8, 64, 512, "xnack flat-offset-bugs"),
    Family(_GFX103, 10, 16, 1024, 16, 64, 1024),
    Family("gfx1102 gfx1103 gfx11-generic", 11, 16, 1024, 16, 64, 1024, "architected-scratch"),
    Family("gfx1150 gfx1152 gfx1153", 11, 16, 1024, 16, 64, 1024, "architected-scratch"),
    Family("gfx1100 gfx1101 gfx1151", 11, 16, 1536, 24, 64, 1024, "architected-scratch"),
    Family("gfx1200 gfx1201 gfx12-generic", 12, 16, 1536, 24, 64, 1024, "architected-scratch"),
    Family("gfx1250 gfx1251", 12, 16, 1024, 16, 320, 2048, "xnack architected-scratch gfx125"),
)

_FAMILY_OF: Final = {name: family for family in FAMILIES for name in family.names}
PROCESSORS: Final = tuple(sorted(_FAMILY_OF))  # of LLVM 22

# Those of other LLVMs, each with its nearest relative in LLVM 22.
RELATIVES: Final = {
    **dict.fromkeys(["gfx940", "gfx941"], "gfx942"),
    **dict.fromkeys(["gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx11-7-generic"], "gfx1150"),
    **dict.fromkeys(["gfx1250-strict", "gfx12-5-generic"], "gfx1250"),
    **dict.fromkeys(["gfx1310", "gfx13-generic"], "gfx1201"),
}
_GFX13: Final = Family("gfx1310 gfx13-generic", 12, 16, 1536, 24, 96, 1024, "architected-scratch")
_FAMILY_OF.update({name: _FAMILY_OF[relative] for name, relative in RELATIVES.items()})
_FAMILY_OF.update(dict.fromkeys(_GFX13.names, _GFX13))

# The GPUs on which each generic target runs, from LLVM's "User Guide for AMDGPU Backend".
_GENERIC: Final = {
    "gfx9-generic": "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
    "gfx9-4-generic": "gfx940 gfx941 gfx942 gfx950",
    "gfx10-1-generic": _GFX101,
    "gfx10-3-generic": _GFX103,
    "gfx11-generic": "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1154",
    "gfx11-7-generic": "gfx1170 gfx1171 gfx1172",
    "gfx12-generic": "gfx1200 gfx1201",
    "gfx12-5-generic": "gfx1250 gfx1251",
    "gfx13-generic": "gfx1310",
}


def fitting_gpu(mcpu: str, built_for: Collection[str]) -> str | None:
    """The target whose code that GPU would run: its own, or else a generic one."""
    generic = [name for name in built_for if mcpu in _GENERIC.get(name, "").split()]
    return mcpu if mcpu in built_for else generic[0] if generic else None


@final
class Subtarget:
    """One processor in one mode. Get it from `subtarget`, which shares equal ones."""

    def __init__(self, name: str, features: dict[str, bool], vgpr_block: int) -> None:
        family = _FAMILY_OF[name]
        traits = family.traits
        rdna = family.generation >= 10
        gfx125 = "gfx125" in traits
        self.name = name
        self.generation = family.generation
        wide = features.get("wavefrontsize64", False) and not gfx125
        self.wave_size = 32 if rdna and not wide else 64
        self.max_waves = family.max_waves

        # Outside CU mode, a work-group spreads over the two CUs of a work-group processor.
        self.cumode = not rdna or features.get("cumode", gfx125)
        self.eus_per_cu = 2 if rdna and self.cumode and not gfx125 else 4
        self.barriers_per_cu = 16 if self.cumode else 32
        self.lds_per_cu = family.lds_bytes if self.cumode else 2 * family.lds_bytes
        self.lds_per_workgroup = family.lds_bytes
        self.lds_block = family.lds_block

        halves = 2 if rdna and self.wave_size == 64 else 1
        self.has_agprs = "agprs" in traits
        self.unified_file = "unified" in traits
        # The waves of a work-group share one cache in order on these, so its fences need not wait.
        self.fences_wait_for_loads = not self.unified_file
        self.total_vgprs = family.vgprs // halves
        self.granule = family.granule // halves
        self.addressable_arch_vgprs = 1024 if gfx125 else 256
        self.addressable_vgprs = 512 if self.unified_file else self.addressable_arch_vgprs
        if vgpr_block and not self.unified_file:
            self.granule = vgpr_block
            self.addressable_vgprs = _DYNAMIC_VGPR_BLOCKS * vgpr_block

        self.sgpr_init_bug = "sgpr-init-bug" in traits
        self.total_sgprs = 800 if family.generation >= 8 else 512
        self.sgpr_granule = 16 if family.generation >= 8 else 8
        self.addressable_sgprs = _addressable_sgprs(family.generation, self.sgpr_init_bug)
        self.trap_handler = features.get("trap-handler", False)
        self.xnack = "xnack" in traits and features.get("xnack", True)  # on or unspecified
        self.architected_scratch = "architected-scratch" in traits
        self.flat_scratch = self.architected_scratch or (
            family.generation >= 9 and features.get("enable-flat-scratch", False)
        )
        self.flat_for_global = features.get("flat-for-global", family.generation >= 8)
        self.flat_offset_bugs = "flat-offset-bugs" in traits


_SUBTARGETS: Final[dict[tuple[str, str, int], Subtarget]] = {}


def subtarget(mcpu: str, features: str = "", vgpr_block: int = 0) -> Subtarget:
    """`mcpu` is a name or a target id such as `gfx90a:xnack-`; `features` is `+a,-b`.

    `vgpr_block` is the block size of a function that allocates its VGPRs dynamically.
    """
    key = (mcpu, features, vgpr_block)
    known = _SUBTARGETS.get(key)
    if known is None:
        name, switches = _split_target_id(mcpu)
        for feature in features.split(","):
            if feature:
                switches[feature.lstrip("+-")] = not feature.startswith("-")
        known = _SUBTARGETS[key] = Subtarget(name, switches, vgpr_block)
    return known


def _split_target_id(mcpu: str) -> tuple[str, dict[str, bool]]:
    parts = mcpu.split(":")
    name = parts[0]
    if name not in _FAMILY_OF:
        close = get_close_matches(name.lower(), PROCESSORS, n=3)
        advice = f"did you mean {' or '.join(close)}?" if close else "names look like gfx90a"
        raise UnknownGpu(f"unknown GPU {name!r}; {advice}")
    switches: dict[str, bool] = {}
    for part in parts[1:]:
        if part not in ("xnack+", "xnack-", "sramecc+", "sramecc-"):
            raise InputError(f"bad target id {mcpu!r}: only xnack and sramecc may follow, + or -")
        switches[part[:-1]] = part.endswith("+")
    return name, switches


def _addressable_sgprs(generation: int, init_bug: bool) -> int:
    if init_bug:
        return 96
    if generation >= 10:
        return 106
    return 102 if generation >= 8 else 104
