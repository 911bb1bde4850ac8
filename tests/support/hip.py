"""HIP source through the real clang."""

import subprocess

from tests.support.llc import tool

_DEVICE_ONLY = ("-x", "hip", "--offload-device-only", "-nogpuinc", "-nogpulib", "-O3")


def device_bitcode(source, mcpu, folder, *flags):
    path = folder / f"{source.stem}.bc"
    command = [tool("clang-22"), *_DEVICE_ONLY, f"--offload-arch={mcpu}", "-emit-llvm", "-c"]
    subprocess.run([*command, *flags, source, "-o", path], check=True)
    return path
