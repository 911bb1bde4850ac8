"""What llc itself says. It is read here afresh, so that a slip in the product's readers shows."""

import re
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final, TypeVar

from worker.runner.pool import core_count

_K = TypeVar("_K")
_T = TypeVar("_T")
Figures = tuple[int | None, ...]

LLC: Final = "llc-22"
RESUME: Final = ("-start-before=machine-scheduler", "-enable-misched=0")
_SIZE: Final = re.compile(
    r"next_free_|accum_offset|reserve_(vcc|flat_scratch)|inst_pref_size"
    r"|private_segment_(fixed_size|wavefront_offset)|enable_private_segment"
)
_REMARKS: Final = ("Occupancy [waves/SIMD]", "VGPRs Spill", "SGPRs Spill", "LDS Size [bytes/block]")


def resumed(mir: Path, mcpu: str) -> str | None:
    """The assembly, or None if llc or its verifier refuses the file."""
    done = run_llc(mir, mcpu, *RESUME, "-verify-machineinstrs")
    return done.stdout if done.returncode == 0 else None


def compiled_whole(module: Path, mcpu: str, llc: str = LLC) -> tuple[str, dict[str, Figures]]:
    """The assembly, and each kernel's occupancy, VGPR spills, SGPR spills and LDS."""
    done = run_llc(module, mcpu, "-pass-remarks-analysis=kernel-resource-usage", llc=llc)
    done.check_returncode()
    kernels = {}
    for section in done.stderr.split("Function Name: ")[1:]:
        said = dict(re.findall(r":\d+: {2,}(.*?): (\d+)$", section, re.MULTILINE))
        figures = tuple(int(said[label]) if label in said else None for label in _REMARKS)
        kernels[section.partition("\n")[0]] = figures
    return done.stdout, kernels


def descriptors(assembly: str) -> dict[str, list[str]]:
    """Each kernel's descriptor, without its register and scratch sizes."""
    kernels = re.findall(r"\.amdhsa_kernel (.*?)\n(.*?)\.end_amdhsa_kernel", assembly, re.DOTALL)
    return {
        name.strip('"'): [line for line in body.splitlines() if not _SIZE.search(line)]
        for name, body in kernels
    }


def pressure_peaks(mir: Path, mcpu: str) -> dict[str, tuple[int, int]]:
    """Each function's most SGPRs, and its most VGPRs or AGPRs."""
    peaks = {}
    for section in run_llc(mir, mcpu, "-run-pass=amdgpu-print-rp").stderr.split("---\nname: ")[1:]:
        pairs = re.findall(r"^ +(\d+) +(\d+)\b", section, re.MULTILINE)
        scalar, vector = (max(map(int, column)) for column in zip(*pairs, strict=True))
        peaks[section.partition("\n")[0]] = scalar, vector
    return peaks


def for_each(keys: Iterable[_K], work: Callable[[_K], _T], jobs: int = 0) -> dict[_K, _T]:
    with ThreadPoolExecutor(jobs or core_count()) as threads:
        return dict(zip(keys, threads.map(work, keys), strict=True))


def run_llc(path: Path, mcpu: str, *flags: str, llc: str = LLC) -> subprocess.CompletedProcess[str]:
    command = [llc, "-O3", f"-mcpu={mcpu}", *flags, str(path), "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=False)
