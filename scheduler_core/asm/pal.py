"""The shaders of code for PAL, the base of AMD's graphics drivers, as kernels.

Register addresses and bits are those of LLVM's "User Guide for AMDGPU Backend", and of the metadata
that llc prints.
"""

from math import prod
from typing import Final

from scheduler_core.asm.descriptor import WGP_MODE
from scheduler_core.asm.metadata import HardwareStage, KernelMetadata, Pipeline
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE, Subtarget

_COMPUTE: Final = ".cs"
_COMPUTE_RSRC1: Final = 0x2E12
_COMPUTE_RSRC2: Final = 0x2E13
_COMPUTE_THREADS: Final = (0x2E07, 0x2E08, 0x2E09)
# By stage, the register and the bit that choose waves of 32.
_WAVE32: Final = {
    _COMPUTE: (0x2E00, 15),
    ".ps": (0xA1B6, 15),
    ".hs": (0xA2D5, 21),
    ".gs": (0xA2D5, 22),
    ".vs": (0xA2D5, 23),
}


def shaders_of(pipeline: Pipeline, gpu: Subtarget) -> list[tuple[KernelMetadata, bool]]:
    """Each shader, and whether its work-groups span two CUs."""
    in_wgp_mode = pipeline.registers.get(_COMPUTE_RSRC1, WGP_MODE) & WGP_MODE != 0
    return [
        (
            _as_kernel(kind, stage, pipeline.registers, gpu),
            in_wgp_mode if stage.wgp_mode is None else stage.wgp_mode,
        )
        for kind, stage in pipeline.hardware_stages.items()
    ]


def _as_kernel(
    kind: str, stage: HardwareStage, registers: dict[int, int], gpu: Subtarget
) -> KernelMetadata:
    register, bit = _WAVE32.get(kind, (-1, 0))
    wave_size = stage.wavefront_size or (32 if registers.get(register, 0) >> bit & 1 else 64)
    size, lds_bytes = stage.threadgroup_dimensions, stage.lds_size
    if kind == _COMPUTE:
        x, y, z = [registers.get(each, 0) & 0xFFFF for each in _COMPUTE_THREADS]
        size = size or (x, y, z)
        if lds_bytes is None:
            # The register counts in units of 512 bytes even where the hardware's blocks are 1 KiB.
            unit = 512 if gpu.lds_block == 1024 else gpu.lds_block
            lds_bytes = (registers.get(_COMPUTE_RSRC2, 0) >> 15 & 0x1FF) * unit
    items = prod(size) if size else 0
    return KernelMetadata(
        name=stage.entry_point_symbol or stage.entry_point or f"_amdgpu_{kind[1:]}_main",
        symbol="",
        vgpr_count=stage.vgpr_count,
        sgpr_count=stage.sgpr_count,
        agpr_count=stage.agpr_count,
        wavefront_size=wave_size,
        group_segment_fixed_size=lds_bytes or 0,
        private_segment_fixed_size=stage.scratch_memory_size,
        # As in LLVM, each wave of a graphics shader is a work-group of its own.
        max_flat_workgroup_size=items or (MAX_WORKGROUP_SIZE if kind == _COMPUTE else wave_size),
        reqd_workgroup_size=size if items else None,
    )
