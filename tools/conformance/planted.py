"""Does the check of final code see faults? `python -m tools.conformance.planted INPUT...`

It searches the inputs, plants one fault at a time in the code that would ship, and lists each that
is not refused. Inputs are corpus modules, or caches of the Triton in this interpreter. The proof is
required, as it is for a kernel with inline assembly, so only kernels that are proved take part.
"""

import argparse
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from scheduler_core.final_code.assembly_file import AssemblyFile
from scheduler_core.final_code.check import judge
from scheduler_core.results import Row
from tools.conformance.faults import Fault, faults_in
from tools.harness import driver
from tools.harness.modules import kernel_modules
from tools.harness.oracle import LLC


class Shipped(NamedTuple):
    row: Row
    ordinary: str
    lines: list[str]  # of our code


def shipped_kernels(inputs: Sequence[Path], folder: Path, cache: Path | None) -> Iterator[Shipped]:
    file = folder / "all.schedules"
    for each in inputs:
        is_tritons = any(each.glob("*/*.llir"))
        modules = [each] if is_tritons else kernel_modules([each])
        outputs = [f"--emit-schedules={file}", *[f"--emit-asm={folder}"] * is_tritons]
        for row in driver.submit(modules, *outputs, cache=cache).rows:
            if row.schedule != "written" or row.final is None or row.final.proof != "equal":
                continue
            if is_tritons:
                ordinary = (each / row.module).with_suffix(".amdgcn").read_text()
                ours = (folder / str(row.asm)).read_text()
            else:
                module = next(path for path in modules if row.module.endswith(path.name))
                ordinary = _assembly(module, row.mcpu, [])
                ours = _assembly(module, row.mcpu, driver.flags(file, LLC))
            yield Shipped(row, ordinary, ours.split("\n"))


def _assembly(module: Path, mcpu: str, flags: list[str]) -> str:
    command = [LLC, "-O3", f"-mcpu={mcpu}", *flags, str(module), "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def is_refused(kernel: Shipped, fault: Fault) -> bool:
    row = kernel.row
    ordinary = AssemblyFile(kernel.ordinary, row.mcpu, "LLVM")
    ours = AssemblyFile(fault.planted_in(kernel.lines), row.mcpu)
    return judge(ordinary, ours, row.name, is_by_another_llvm=True).objection is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=120, help="faults of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keeps the search's results")
    arguments = parser.parse_args()
    random = Random(arguments.seed)
    # Each kernel gives as many, so that the largest does not decide.
    pools: defaultdict[str, list[tuple[Shipped, Fault]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for kernel in shipped_kernels(arguments.inputs, Path(folder), arguments.cache):
            for kind, faults in faults_in(kernel.lines, kernel.row.name, random).items():
                chosen = random.sample(faults, min(len(faults), arguments.each // 4))
                pools[kind] += [(kernel, fault) for fault in chosen]
    for kind, pool in pools.items():
        refused: Counter[bool] = Counter()
        for kernel, fault in random.sample(pool, min(len(pool), arguments.each)):
            refused[verdict := is_refused(kernel, fault)] += 1
            if not verdict:
                print(f"  {kernel.row.module}: {kernel.row.name}: {fault.describe(kernel.lines)}")
        print(f"{kind}: {refused[True]} of {refused.total()} are refused", flush=True)


if __name__ == "__main__":
    main()
