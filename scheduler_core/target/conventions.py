"""Calling conventions, by the names that IR text gives them."""

from typing import Final

KERNELS: Final = frozenset(["amdgpu_kernel", "spir_kernel"])
SINGLE_WAVE_SHADERS: Final = frozenset(
    ["amdgpu_vs", "amdgpu_ls", "amdgpu_hs", "amdgpu_es", "amdgpu_gs", "amdgpu_ps"]
)
# Launched by the hardware, not called.
ENTRY_POINTS: Final = KERNELS | SINGLE_WAVE_SHADERS | {"amdgpu_cs"}
