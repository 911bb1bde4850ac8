"""Holds the timing model against measured curves: `python -m tools.conformance.streams FOLDER`.

FOLDER has the results of gpu-stream from RRZE-HPC/gpu-benches, as `stream-mi210.txt` and so on.
The constants in `hardware.py` are fitted to `scale`; the other five kernels are predictions.
"""

import argparse
import tempfile
from functools import cache
from itertools import product
from pathlib import Path
from typing import Final, NamedTuple

from scheduler_core.launch.execution import Execution
from scheduler_core.target.module_target import Launch
from scheduler_core.target.processors import subtarget
from tools.harness.models import clocks_for, compiled_of, kernel_limits
from tools.harness.oracle import run_llc

_FITTED: Final = "scale"
_TOLERANCE: Final = 0.2
_BYTES: Final = 8
# The benchmark varies its groups to reach each count of waves. Groups of one wave allow them all.
_BOUNDS: Final = '"amdgpu-flat-work-group-size"="1,32"'
# The doubles that each thread loads, as an array and an offset, and the streams that are counted.
KERNELS: Final = {
    "init": ((), 1),
    "read": ((("b", 0),), 1),
    "scale": ((("b", 0),), 2),
    "triad": ((("b", 0), ("c", 0), ("d", 0)), 4),
    "3pt": (tuple(("b", offset) for offset in range(3)), 2),
    "5pt": (tuple(("b", offset) for offset in range(5)), 2),
}


class Gpu(NamedTuple):
    mcpu: str
    cus: int
    gigahertz: float
    must_agree: bool


GPUS: Final = {
    "mi100": Gpu("gfx908", 120, 1.502, False),
    "mi210": Gpu("gfx90a", 104, 1.7, True),
    "mi300x": Gpu("gfx942", 304, 2.1, True),
    "rx6900xt": Gpu("gfx1030", 80, 2.25, False),
}
Curve = dict[int, float]  # GB/s by the waves on each SIMD


def kernel_ir(name: str) -> str:
    loads = KERNELS[name][0]
    pointers = ", ".join(f"ptr addrspace(1) noalias %{array}" for array in "abcd")
    lines = [
        f'define amdgpu_kernel void @"{name}"({pointers}, i32 %size) {_BOUNDS} {{',
        "%lane = call i32 @llvm.amdgcn.workitem.id.x()",
        "%group = call i32 @llvm.amdgcn.workgroup.id.x()",
        "%first = mul i32 %group, %size",
        "%thread = add i32 %first, %lane",
        "%index = zext i32 %thread to i64",
        "%out = getelementptr double, ptr addrspace(1) %a, i64 %index",
    ]
    value = "1.5"
    for at, (array, offset) in enumerate(loads):
        lines += [
            f"%row{at} = getelementptr double, ptr addrspace(1) %{array}, i64 %index",
            f"%in{at} = getelementptr double, ptr addrspace(1) %row{at}, i64 {offset}",
            f"%load{at} = load double, ptr addrspace(1) %in{at}",
            f"%value{at} = fmul double %load{at}, {value}",
        ]
        value = f"%value{at}"
    if name == "read":  # a store that depends on the data would be taken to run
        lines.append(f'call void asm sideeffect "", "v"(double {value})')
    else:
        lines.append(f"store double {value}, ptr addrspace(1) %out")
    return "\n".join([*lines, "ret void", "}", ""])


@cache
def executed(mcpu: str) -> dict[str, Execution]:
    """Each kernel, in groups of one wave."""
    with tempfile.NamedTemporaryFile("w", suffix=".ll") as file:
        file.write('target triple = "amdgcn-amd-amdhsa"\n' + "".join(map(kernel_ir, KERNELS)))
        file.flush()
        compiled = compiled_of(run_llc(Path(file.name), mcpu).stdout, "", mcpu)
        limits = kernel_limits(Path(file.name), mcpu)
    lanes = subtarget(mcpu).wave_size
    clocks = clocks_for(limits, Launch(None, (lanes, 1, 1), None, (None, None, None, None, lanes)))
    return {name: each for name in KERNELS if (each := clocks.execute(compiled, name))}


@cache
def measured(file: Path, threads_per_wave: int) -> dict[str, Curve]:
    """The measured rates at each whole count of waves. `threads_per_wave` fill every SIMD once."""
    curves: dict[str, Curve] = {name: {} for name in KERNELS}
    for line in file.read_text().splitlines()[1:]:
        launch, _, rates = line.partition("GB/s:")
        waves, rest = divmod(int(launch.split()[1]), threads_per_wave)
        if not rest:
            for name, rate in zip(KERNELS, rates.split(), strict=True):
                curves[name][waves] = float(rate)
    return curves


def _both_curves(name: str, file: Path, gpu: Gpu) -> tuple[Curve, Curve]:
    """The modelled one, and the measured one."""
    execution = executed(gpu.mcpu)[name]
    threads = gpu.cus * execution.table.hardware.simds * subtarget(gpu.mcpu).wave_size
    real, usage = measured(file, threads)[name], execution.usages().memory
    moved = threads * _BYTES * KERNELS[name][1] * gpu.gigahertz
    return {waves: moved / usage.clocks(waves) for waves in real}, real


def largest_error(ours: Curve, real: Curve) -> float:
    """The widest gap between two curves, each as a share of its own peak."""
    our_peak, real_peak = max(ours.values()), max(real.values())
    return max(abs(ours[waves] / our_peak - real[waves] / real_peak) for waves in real)


def fitted(file: Path, gpu: Gpu) -> tuple[int, float]:
    """`memory_store` and `memory_bytes`, by least squares of the relative error on one kernel."""
    table = executed(gpu.mcpu)[_FITTED].table
    hardware = table.hardware
    errors = {}
    for store, tenths in product(range(10, 1200, 10), range(10, 120)):
        table.hardware = hardware._replace(memory_store=store, memory_bytes=tenths / 10)
        ours, real = _both_curves(_FITTED, file, gpu)
        errors[store, tenths / 10] = sum((ours[waves] / real[waves] - 1) ** 2 for waves in real)
    table.hardware = hardware
    return min(errors, key=errors.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true", help="print the constants that fit best")
    arguments, agrees = parser.parse_args(), True
    for label, gpu in GPUS.items():
        file = arguments.folder / f"stream-{label}.txt"
        if arguments.fit:
            print(label, "memory_store={}, memory_bytes={}".format(*fitted(file, gpu)))
        for name in KERNELS:
            ours, real = _both_curves(name, file, gpu)
            error = largest_error(ours, real)
            agrees &= error <= _TOLERANCE or not gpu.must_agree
            rates = " ".join(f"{ours[waves]:.0f}/{real[waves]:.0f}" for waves in real)
            print(f"{label:9}{name:6}{'fitted' if name == _FITTED else '':7}{error:.2f}  {rates}")
    raise SystemExit(0 if agrees else 1)


if __name__ == "__main__":
    main()
