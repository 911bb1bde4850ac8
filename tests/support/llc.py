"""The real llc as an oracle. Nothing here goes through gcnsched's own code."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"
_FIGURE = re.compile(r"^remark: .*?:\d+: +(?!gcnsched)([\w ]+?)(?: \[.*\])?: (.*)", re.MULTILINE)
RESUME = ("-start-before=machine-scheduler", "-enable-misched=0")


def tool(name):
    """The path of a program that tests need; without it they fail."""
    return shutil.which(name) or pytest.fail(f"{name} is not installed: run `make test`")


def run_llc(text, mcpu, *flags, version=22):
    """Run llc -O3 on IR or MIR text. Returns the finished process, which has succeeded."""
    command = [tool(f"llc-{version}"), "-O3", f"-mcpu={mcpu}", *flags, "-o", "-"]
    if re.search(r"^---", text, re.MULTILINE):
        command.append("-x=mir")
    if "target triple" not in text:
        command.append("-mtriple=amdgcn-amd-amdhsa")
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:3000]
    return done


def run_llc_on(path, mcpu, *flags):
    """What llc 22 prints for a file, which may be bitcode."""
    command = [tool("llc-22"), "-O3", f"-mcpu={mcpu}", *flags, path, "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def lower(ir, mcpu, *flags, version=22):
    """The MIR that LLVM's scheduler would get."""
    return run_llc(ir, mcpu, "-stop-before=machine-scheduler", *flags, version=version).stdout


def resume(mir, mcpu, *flags, version=22):
    """The assembly for MIR that is already scheduled, under the machine verifier."""
    return run_llc(mir, mcpu, *RESUME, "-verify-machineinstrs", *flags, version=version).stdout


def remarks(text, mcpu, *flags, version=22):
    """llc's resource remarks: {kernel: {"VGPRs": 12, "Occupancy": 8, "VGPRs Spill": 0, ...}}."""
    flag = "-pass-remarks-analysis=kernel-resource-usage"
    stderr = run_llc(text, mcpu, flag, *flags, version=version).stderr
    kernels = {}
    for label, value in re.findall(_FIGURE, stderr):
        if label == "Function Name":
            figures = kernels[value] = {}
        else:
            figures[label] = int(value) if value.isdigit() else None
    return kernels
