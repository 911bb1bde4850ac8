"""Compile one kernel of triton_kernels.py to LLVM IR, with no GPU.

The Triton recipe runs this with Triton on the import path.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any, Final

import triton
from triton.backends.amd.compiler import HIPBackend
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tools.corpus import triton_kernels

_TYPE_BY_SUFFIX: Final = {"_f32_ptr": "*fp32", "_i32_ptr": "*i32", "_f32": "fp32"}


class _ReachedLlvmIr(Exception):
    """Carries the IR out of Triton before its own code generator runs."""

    def __init__(self, ir: str, lds_bytes: int) -> None:
        self.ir = ir
        self.lds_bytes = lds_bytes


def _stop_at_llvm_ir(ir: str, metadata: dict[str, Any], _options: object) -> None:
    raise _ReachedLlvmIr(ir, metadata["shared"])


def _argument_type(name: str, dtype: str) -> str:
    """An argument's Triton type, told by the suffix of its name."""
    types = _TYPE_BY_SUFFIX | {"_ptr": f"*{dtype}"}
    return next((kind for suffix, kind in types.items() if name.endswith(suffix)), "i32")


def run_triton(name: str, dtype: str, warps: int, constants: dict[str, int], gpu: str) -> Any:
    kernel = getattr(triton_kernels, name)
    types = {
        argument: "constexpr" if argument in constants else _argument_type(argument, dtype)
        for argument in kernel.arg_names
    }
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, kind in enumerate(types.values())
        if kind not in ("constexpr", "fp32")
    }
    target = GPUTarget("hip", gpu, 64 if gpu.startswith("gfx9") else 32)
    source = ASTSource(kernel, types, constants, aligned)
    return triton.compile(source, target, {"num_warps": warps})


def compile_kernel(name: str, dtype: str, warps: int, constants: dict[str, int], gpu: str) -> str:
    HIPBackend.make_amdgcn = staticmethod(_stop_at_llvm_ir)
    try:
        run_triton(name, dtype, warps, constants, gpu)
    except _ReachedLlvmIr as reached:
        ir = re.sub(r"(?m)^define .* #\d+", rf'\g<0> "target-cpu"="{gpu}"', reached.ir)
        return f"; dynamic-lds-bytes: {reached.lds_bytes}\n{ir}"
    raise RuntimeError("Triton did not stop at LLVM IR")


def main() -> None:
    name, dtype, warps, constants, gpu, output = sys.argv[1:]
    Path(output).write_text(compile_kernel(name, dtype, int(warps), json.loads(constants), gpu))


if __name__ == "__main__":
    main()
