"""HIP source through the real clang."""

import subprocess

from tests.support.llc import tool

_DEVICE_ONLY = ("-x", "hip", "--offload-device-only", "-nogpuinc", "-nogpulib", "-O3")


def device_bitcode(source, mcpu, folder, *flags):
    path = folder / f"{source.stem}.bc"
    command = [tool("clang-22"), *_DEVICE_ONLY, f"--offload-arch={mcpu}", "-emit-llvm", "-c"]
    subprocess.run([*command, *flags, source, "-o", path], check=True)
    return path


def device_assembly(text, mcpu, *flags, version=22):
    command = [
        tool(f"clang-{version}"),
        *_DEVICE_ONLY,
        f"--offload-arch={mcpu}",
        *flags,
        "-w",
        "-S",
    ]
    done = subprocess.run(
        [*command, "-", "-o", "-"], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
