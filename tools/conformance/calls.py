"""The estimate of kernels that make calls, against llc: `python -m tools.conformance.calls`.

The kernels are small and random. Their callees are direct, nested, recursive, external or called
through a pointer, and need few registers or many.
"""

import argparse
import random
import tempfile
from pathlib import Path
from typing import Final

from tools.harness import driver
from tools.harness.tally import Tally, show, title

_GPUS: Final = ("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200")
_KINDS: Final = ("direct", "nested", "recursive", "external", "indirect")
_BAR: Final = 0.9


def _body(values: int, call: str) -> str:
    """Keeps so many values live across the call."""
    loads = [f"%v{at} = load volatile i32, ptr addrspace(1) %p" for at in range(values)]
    stores = [f"store volatile i32 %v{at}, ptr addrspace(1) %p" for at in range(values)]
    return "\n".join([*loads, call, *stores, "ret void"])


def module_with_calls(seed: int) -> str:
    rng = random.Random(seed)
    kind, gpu = _KINDS[seed % len(_KINDS)], rng.choice(_GPUS)
    callee = {"nested": "@middle", "external": "@outside", "indirect": "%f"}.get(kind, "@leaf")
    leaf, middle, kernel = (rng.choice((1, 4, 12, 30, 50, 90)) for _ in range(3))
    traits = "noinline" if kind == "recursive" else "noinline norecurse"  # as `opt` would find
    to_leaf = "call void @leaf(ptr addrspace(1) %p)"
    return f"""target triple = "amdgcn-amd-amdhsa"
declare void @outside(ptr addrspace(1))
define void @leaf(ptr addrspace(1) %p) #0 {{
{_body(leaf, to_leaf if kind == "recursive" else "")}
}}
define void @middle(ptr addrspace(1) %p) #0 {{
{_body(middle, to_leaf)}
}}
define amdgpu_kernel void @kernel(ptr addrspace(1) %q, ptr %f) #1 {{
%lane = call i32 @llvm.amdgcn.workitem.id.x()
%p = getelementptr i32, ptr addrspace(1) %q, i32 %lane
{_body(kernel, f"call void {callee}(ptr addrspace(1) %p)")}
}}
attributes #0 = {{ {traits} "target-cpu"="{gpu}" "amdgpu-flat-work-group-size"="1,256" }}
attributes #1 = {{ "target-cpu"="{gpu}" "amdgpu-flat-work-group-size"="1,256" }}
"""


def within_one_wave(inputs: list[Path]) -> Tally:
    tally = Tally("kernels with calls are estimated within one wave", bar=_BAR)
    for row in driver.submit(inputs, "--strategy=none", "--verify").rows:
        if row.kernel and row.calls and row.occupancy and row.llvm and row.llvm.waves:
            ours, theirs = row.occupancy.achieved, row.llvm.waves
            tally.add(title(row), theirs if abs(ours - theirs) <= 1 else ours, theirs)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path, help="in place of the random kernels")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 100), metavar=("FIRST", "END"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(*arguments.seeds):
            Path(folder, f"{seed}.ll").write_text(module_with_calls(seed))
        raise SystemExit(0 if show([within_one_wave(arguments.inputs or [Path(folder)])]) else 1)


if __name__ == "__main__":
    main()
