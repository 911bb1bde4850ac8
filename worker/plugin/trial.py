"""Tries a new build of the plug-in, since headers that do not quite fit make it crash its host."""

import os
import re
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from worker.llvm.installation import tool_of
from worker.llvm.launchers import Kind
from worker.llvm.program import Program
from worker.plugin.host import loading_flags
from worker.plugin.schedule_table import encode_table
from worker.process.child_process import run_program

_KERNEL: Final = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @trial() "target-cpu"="gfx900" {
  ret void
}
"""
_COMPILE: Final[dict[Kind, str]] = {
    "clang": "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O3 -S -o - -x ir -",
    "llc": "-mcpu=gfx900 -O3 -o -",
    "lld": f"-shared -plugin-opt=mcpu=gfx900 -plugin-opt=O3 -o {os.devnull}",
}
_FINGERPRINT: Final = re.compile(r"schedule stale: .*([0-9a-f]{32})")


def try_plugin(host: Program, plugin: Path) -> None:
    """Checks that it finds one schedule stale and applies another. Raises InputError."""
    report = _compile(host, plugin, "0" * 32)
    if fingerprint := _FINGERPRINT.search(report):
        report = _compile(host, plugin, fingerprint[1])
    if "schedule applied" not in report:
        raise _failure(host, "it applied no schedule")


def _compile(host: Program, plugin: Path, fingerprint: str) -> str:
    """Compiles the trial kernel, and returns all that was printed.

    The caller holds the lock of the plug-in's folder, so the names there are free.
    """
    link = plugin.with_name("trial.so")
    link.unlink(missing_ok=True)
    link.symlink_to(plugin.name)
    link.with_suffix(".schedules").write_bytes(encode_table([f"trial gfx900 {fingerprint} O3 0"]))
    command = [*host.command, *loading_flags(host.kind, link, remarks=True)]
    command += _COMPILE[host.kind].split()
    if host.kind == "lld":
        command.append(str(_bitcode(host, link.with_suffix(".bc"))))
    done = run_program(command, _KERNEL.encode())
    if done.status != 0:
        raise _failure(host, done.stderr or f"status {done.status}")
    return done.stdout + done.stderr  # lld prints its remarks on stdout


def _bitcode(host: Program, path: Path) -> Path:
    assembler = tool_of(host.executable, "llvm-as")
    if assembler.exists():
        # lld wants a layout, and takes the target's in its place.
        command = [*host.start(assembler), "-data-layout=e-A5"]
    elif clang := host.beside("clang"):
        command = [*host.start(clang), "-cc1", "-triple", "amdgcn-amd-amdhsa", "-emit-llvm-bc"]
        command += ["-x", "ir", "-"]
    else:
        raise _failure(host, f"there is no {assembler}, nor a clang, to make its input")
    run_program([*command, "-o", str(path)], _KERNEL.encode())
    return path


def _failure(host: Program, report: str) -> InputError:
    cause = report.strip().partition("\n")[0]
    return InputError(f"the plug-in fails its trial in {host.path}: {cause}")
