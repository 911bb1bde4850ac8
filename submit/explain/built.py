"""The explanation of a kernel that is already compiled, as far as its figures go."""

from collections.abc import Iterator
from typing import Final

from scheduler_core.results import Allocated, Row
from scheduler_core.target.limits import FunctionLimits
from scheduler_core.target.occupancy import max_vgprs
from submit.explain import sentences
from submit.explain.calculator import Usage
from submit.explain.sentences import count

NEEDS_IR: Final = (
    "The peak, its values and tried fixes need IR. Give the build's "
    "compile_commands.json, or the source file with --compile-flags."
)
_HIP_CURE: Final = "if launches are smaller, say so with __launch_bounds__"
_TRITON_CURE: Final = "waves_per_eu may leave it fewer. Lower that, or take a smaller tile"


def usage_of(figures: Allocated, limits: FunctionLimits) -> Usage:
    return Usage(
        vgprs=figures.vgpr or 0,
        agprs=figures.agpr or 0,
        sgprs=figures.sgpr or 0,
        lds_bytes=limits.lds_bytes,
        workgroup_size=limits.launch_sizes,
    )


def built_causes(row: Row, figures: Allocated, limits: FunctionLimits, waves: int) -> list[str]:
    usage = usage_of(figures, limits)
    is_padded = row.occupancy is not None and row.occupancy.limited_by == "attribute"
    padded = f'It asks for spare registers, as "amdgpu-waves-per-eu" does, and so runs {waves}.'
    return [
        *sentences.cannot_launch(limits, usage),
        *_scratch(figures, limits, row.configuration is not None),
        padded if is_padded else sentences.limit(limits, usage, waves, ""),
        *sentences.hardware(limits, usage, waves),
    ]


def _scratch(figures: Allocated, limits: FunctionLimits, is_tritons: bool) -> Iterator[str]:
    size, scratch = limits.workgroup_size[1], figures.scratch_bytes or 0
    if figures.vgpr_spills:
        budget = max_vgprs(limits.target, limits.min_waves)
        yield (
            f"It spills {count(figures.vgpr_spills, 'VGPR')}. Work-groups of up to {size} leave it "
            f"{budget} registers; {_TRITON_CURE if is_tritons else _HIP_CURE}."
        )
    elif scratch and not figures.dynamic_stack:
        yield (
            f"It has {count(scratch, 'byte')} of scratch for each lane and spills no VGPR, so it "
            "keeps an array or a callee's frame there."
        )
    if figures.sgpr_spills:
        yield sentences.sgpr_spills(figures.sgpr_spills, "")
    if figures.dynamic_stack:
        yield sentences.dynamic_stack(scratch)
