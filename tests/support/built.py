"""Compiled code, and inputs that need other toolchains, for tests of where the work is done."""

import json

from tests.support.examples import FOLDER
from tests.support.llc import tool
from tests.support.replay import run
from tests.support.service import tiny_module
from tests.support.toolchains import run_triton

HIP_FLAGS = ("-x", "hip", "-O3", "-nogpuinc", "-nogpulib", "--offload-arch=gfx90a")


def compiled(path, ir, *flags):
    """Has llc write a code object, or assembly if the name ends in .s."""
    kind = "asm" if path.suffix == ".s" else "obj"
    run(tool("llc-22"), "-O3", "-mcpu=gfx90a", f"-filetype={kind}", *flags, "-o", path, stdin=ir)
    return path


def library(path, *counts):
    """An archive with a code object of so many kernels for each count. Their names repeat."""
    members = [compiled(path.with_suffix(f".{n}.o"), tiny_module(n)) for n in counts]
    run(tool("llvm-ar-22"), "rc", path, *members)
    return path


def build_of(folder, *names, compiler="clang-22"):
    """A folder whose compile_commands.json compiles these sources of the examples."""
    folder.mkdir(exist_ok=True)
    sources = [str(FOLDER / "src" / name) for name in names]
    entries = [
        {"directory": ".", "file": each, "arguments": [str(compiler), *HIP_FLAGS, "-c", each]}
        for each in sources
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def older_ir(path):
    """IR that names clang 19 as its maker, and so is evaluated by that."""
    device_ir = "--offload-device-only", "-S", "-emit-llvm", "-o", path
    run(tool("clang-19"), *HIP_FLAGS, *device_ir, FOLDER / "src" / "saxpy.hip")
    return path


def triton_cache(folder, *sizes):
    """Triton's cache, with one small kernel for each size."""
    run_triton(folder, f'for size in {sizes}: over_floats(moments, "gfx942", size)')
    return folder
