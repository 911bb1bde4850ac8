"""Run `--mfma-shadow` on a corpus's MFMA kernels: `python -m tools.quality.mfma_shadow CORPUS`.

The exit status is 1 if a row fails, a register count moves, or the shadows get no fuller.
"""

import argparse
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scheduler_core.results import Row
from tools.harness import driver
from tools.harness.modules import find_llc, find_modules, read_module
from tools.harness.tally import Tally, show, title
from worker.stages.shadow import KEPT_LLVMS


def figures(rows: list[Row], folder: Path) -> Iterator[Tally]:
    failed = [f"{title(row)}: {row.error or row.notes}" for row in rows if row.asm is None]
    yield Tally("pass our check and llc's verifier", len(rows), failed)

    moved = [
        f"{title(row)}: {emitted}, and {usual} without the option"
        for row in rows
        if row.asm and row.final
        if (emitted := _registers(folder / row.asm, row.name))
        != (usual := (row.final.sgpr, row.final.vgpr, row.final.agpr))
    ]
    yield Tally("keep their SGPR, VGPR and AGPR counts", len(rows) - len(failed), moved)

    shadows = [row.mfma_shadow for row in rows if row.mfma_shadow and row.mfma_shadow.slots]
    before = sum(shadow.salu_before for shadow in shadows)
    after = sum(shadow.salu_after for shadow in shadows)
    claim = (
        f"total rises: {before} to {after} scalar instructions in "
        f"{sum(shadow.slots for shadow in shadows)} slots; more in "
        f"{sum(shadow.salu_after > shadow.salu_before for shadow in shadows)} of {len(shadows)} "
        f"functions, LLVM's order kept in {sum(KEPT_LLVMS in row.notes for row in rows)}"
    )
    yield Tally(claim, 1, [] if after > before else ["no fuller"])


def _registers(assembly: Path, name: str) -> tuple[int, ...]:
    """Read afresh from the file that a user would get."""
    code = assembly.read_text().partition(f"; -- Begin function {name}\n")[2]
    counts = re.findall(r"^; (?:TotalNumSgprs|NumVgprs|NumAgprs): (\d+)$", code, re.MULTILINE)
    return tuple(map(int, counts[:3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sample", type=int, metavar="N", help="only N modules")
    arguments = parser.parse_args()
    llc = find_llc(None)
    modules = [
        path
        for path in find_modules([arguments.corpus])
        if "@llvm.amdgcn.mfma." in read_module(llc, path, "any")[0]
    ]
    if arguments.sample:
        modules = random.Random(0).sample(modules, min(arguments.sample, len(modules)))
    if not modules:
        raise SystemExit(f"{arguments.corpus} has no kernel with an MFMA")
    with tempfile.TemporaryDirectory() as folder:
        run = driver.submit(modules, "--verify", "--mfma-shadow", "--emit-asm", folder)
        sys.exit(not show(figures(run.rows, Path(folder))))


if __name__ == "__main__":
    main()
