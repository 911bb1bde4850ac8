"""Compiled code against LLVM's tools: `python -m tools.conformance.code_objects FILE...`

A library's figures must equal `llvm-readelf --notes`. A corpus module is compiled first, and its
waves must equal llc's.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Final

from scheduler_core.results import Row
from scheduler_core.target.processors import subtarget
from tools.harness import driver
from tools.harness.modules import gpu_of
from tools.harness.oracle import LLC, for_each
from tools.harness.tally import Tally, show, title

_KEYS: Final = [
    "vgpr_count",
    "agpr_count",
    "sgpr_count",
    "vgpr_spill_count",
    "sgpr_spill_count",
    "private_segment_fixed_size",
    "group_segment_fixed_size",
]
Kernel = tuple[str | int | None, ...]


def noted(library: Path) -> tuple[list[Kernel], float]:
    """What llvm-readelf says of each kernel, and the seconds that extracting and reading took."""
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "library")
        link.symlink_to(library.absolute())
        started = time.monotonic()
        subprocess.run(["llvm-objdump-22", "--offloading", link], capture_output=True, check=True)
        images = sorted(Path(folder).glob("*amdgcn*"))
        text = subprocess.check_output(["llvm-readelf-22", "--notes", *images], text=True)
        seconds = time.monotonic() - started
    kernels: list[Kernel] = []
    for note in text.split("amdhsa.kernels:")[1:]:
        gpu = re.findall(r"amdhsa.target: .*--(gfx[-\w]+)", note)[0]
        for entry in note.partition("\namdhsa.")[0].split("\n  - ")[1:]:
            said = dict(re.findall(r"^    \.(\w+): +(\S+)$", f"    {entry}", re.MULTILINE))
            counts = (int(said[key]) if key in said else None for key in _KEYS)
            kernels.append((gpu, said["name"], *counts))
    return kernels, seconds


def as_noted(row: Row) -> Kernel:
    ours = row.llvm
    assert ours is not None
    vgprs = (ours.vgpr or 0) + ((ours.agpr or 0) if subtarget(row.mcpu).unified_file else 0)
    spills = ours.vgpr_spills, ours.sgpr_spills
    counts = vgprs, ours.agpr, ours.sgpr, *spills, ours.scratch_bytes, ours.lds_bytes
    return row.mcpu, row.name, *counts


def against_readelf(library: Path) -> Tally:
    run, (kernels, seconds) = driver.submit([library]), noted(library)
    times = f"{run.wall_seconds:.2f} s and {run.peak_mib} MiB, against {seconds:.2f} s"
    tally = Tally(f"kernels of {library.name} are as noted, in {times}")
    ours, theirs = Counter(map(as_noted, run.rows)), Counter(kernels)
    for kernel in (ours | theirs).elements():
        tally.add(str(kernel), ours[kernel], theirs[kernel])
    return tally


def against_llc(modules: list[Path]) -> Tally:
    tally = Tally("kernels of code objects have llc's waves")
    with tempfile.TemporaryDirectory() as folder:

        def waves(module: Path) -> dict[str, str]:
            flags = [
                "-O3",
                f"-mcpu={gpu_of(module)}",
                "-filetype=obj",
                "-o",
                f"{folder}/{module.stem}",
            ]
            flags.append("-pass-remarks-analysis=kernel-resource-usage")
            said = subprocess.run([LLC, *flags, module], capture_output=True, text=True).stderr
            return dict(
                re.findall(r"Function Name: (\S+).*?waves/SIMD\]: (.*?)\n", said, re.DOTALL)
            )

        theirs = {path.stem: each for path, each in for_each(modules, waves).items()}
        for row in driver.submit([Path(folder)]).rows:
            if row.llvm and theirs[row.module].get(row.name, "").isdigit():
                tally.add(title(row), row.llvm.waves, int(theirs[row.module][row.name]))
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    files = parser.parse_args().files
    modules = [path for path in files if path.suffix in (".bc", ".ll")]
    tallies = [against_readelf(path) for path in files if path not in modules]
    raise SystemExit(0 if show(tallies + ([against_llc(modules)] if modules else [])) else 1)


if __name__ == "__main__":
    main()
