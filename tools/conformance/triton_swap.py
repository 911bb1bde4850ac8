"""Check the hand-back to Triton, through Triton itself. Needs no GPU.

    python -m tools.conformance.triton_swap WORK_FOLDER [--strategy NAME]

Installs Triton into the folder, dumps the MIR of some kernels, schedules it with gcnsched, and has
Triton compile the result. Our code must differ from the unscheduled dump, swapped in the same
way, and its descriptor from Triton's own only in sizes.
The dumps stay, for tools.conformance.triton_dag.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Final

import click

from tools.corpus.packages import pypi
from tools.harness.driver import GCNSCHED

_TRITON: Final = "triton==3.9.0"
_GEMM: Final = {"BM": 128, "BN": 64, "BK": 32, "GELU": 1}
_ATTENTION: Final = {"BM": 64, "BN": 32, "D": 64, "CAUSAL": 1}
# Kernel, element type, warps, constants, GPU.
_LAUNCHES: Final = [
    *(("gemm", "fp16", 4, _GEMM, gpu) for gpu in ("gfx90a", "gfx950", "gfx1100")),
    *(("attention", "fp16", 4, _ATTENTION, gpu) for gpu in ("gfx942", "gfx1201")),
    ("softmax", "fp32", 4, {"BN": 8192}, "gfx1100"),
    ("layernorm", "bf16", 4, {"BN": 4096}, "gfx942"),
]
_PRINT_ASSEMBLY: Final = """
import json, sys
from tools.corpus.triton_compile import run_triton
print(json.dumps([run_triton(*launch).asm["amdgcn"] for launch in json.load(sys.stdin)]))
"""
_SIZES: Final = re.compile(r"next_free|accum_offset|private_segment|inst_pref_size|reserve_vcc")


@click.command(help=__doc__)
@click.argument("work", type=Path)
@click.option("--strategy", default="max-occupancy")
def main(work: Path, strategy: str) -> None:
    work = work.absolute()
    dump, as_dumped, swap, cache = (
        work / name for name in ("dump", "unscheduled", "swap", "cache")
    )
    for folder in (dump, as_dumped, swap, cache):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    base = os.environ | {"PYTHONPATH": str(pypi(_TRITON, work)), "TRITON_CACHE_DIR": str(cache)}
    direct = _compile(base | {"TRITON_DUMP_MIR": str(dump)})
    for name, folder in (("none", as_dumped), (strategy, swap)):
        command = [*GCNSCHED, "submit", str(dump), "--strategy", name, f"--emit-triton={folder}"]
        environment = os.environ | {"TRITON_CACHE_DIR": str(cache)}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    unscheduled = _compile(base | {"TRITON_SWAP_MIR": str(as_dumped)})
    ours = _compile(base | {"TRITON_SWAP_MIR": str(swap)})

    print(f"\n{'VGPRs':20} {'Triton':>7} {'input':>8} {'ours':>5}")
    faults = 0
    for launch, *versions in zip(_LAUNCHES, direct, unscheduled, ours, strict=True):
        fault = _fault(*versions)
        faults += fault is not None
        first, second, third = map(_vgprs, versions)
        print(f"{launch[0]:12}{launch[-1]:8} {first:>7} {second:>8} {third:>5}  {fault or 'ok'}")
    raise SystemExit(faults > 0)


def _compile(environment: dict[str, str]) -> list[str]:
    finished = subprocess.run(
        [sys.executable, "-c", _PRINT_ASSEMBLY],
        input=json.dumps(_LAUNCHES),
        env=environment | {"TRITON_ALWAYS_COMPILE": "1"},  # its cache ignores TRITON_SWAP_MIR
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode != 0:
        raise SystemExit(f"Triton failed:\n{finished.stderr[-3000:]}")
    return list(json.loads(finished.stdout.splitlines()[-1]))


def _fault(direct: str, unscheduled: str, ours: str) -> str | None:
    if ours == unscheduled:
        return "Triton did not use our schedule"
    changed = set(_descriptor(direct)) ^ set(_descriptor(ours))
    return f"the descriptor differs: {sorted(changed)}" if changed else None


def _descriptor(assembly: str) -> list[str]:
    return [line for line in re.findall(r"\.amdhsa_\w+ .*", assembly) if not _SIZES.search(line)]


def _vgprs(assembly: str) -> str:
    return str(re.findall(r"\.vgpr_count: +(\d+)", assembly)[0])


if __name__ == "__main__":
    main()
