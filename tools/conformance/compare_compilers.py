"""Hold `gcnsched compare` against llc's own remarks, for two compilers on the same bitcode.

    python -m tools.corpus OUT --clang clang-19 --only clblast darktable hashcat
    python -m tools.conformance.compare_compilers OUT

Exits 1 unless the hurt and the helped are exactly the kernels whose occupancy or spills differ.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from tools.harness.driver import GCNSCHED
from tools.harness.modules import gpu_of
from tools.harness.oracle import Figures, compiled_whole, for_each

Kernel = tuple[str, str]  # module, symbol


def all_remarks(llc: str, corpus: Path, jobs: int) -> dict[Kernel, Figures]:
    """Occupancy and spills, from plain compiles. Only kernels have the last figure, LDS."""
    modules = sorted(corpus.glob("[!.]*/*.bc"))
    found = for_each(modules, lambda module: compiled_whole(module, gpu_of(module), llc)[1], jobs)
    return {
        (module.relative_to(corpus).as_posix(), name): figures[:-1]
        for module, functions in found.items()
        for name, figures in functions.items()
        if figures[-1] is not None
    }


def our_comparison(compilers: list[str], corpus: Path, jobs: int, folder: Path) -> Any:
    results = [folder / "old.json", folder / "new.json"]
    for llc, result in zip(compilers, results, strict=True):
        options = ["--strategy=none", "--verify", f"--llc={llc}", f"--jobs={jobs}", "--top=0"]
        options.append("--time-limit=3600")  # a busy machine must not make failures
        _gcnsched("submit", corpus, *options, "--json", result)
    output = folder / "compare.json"
    _gcnsched("compare", *results, "--json", output)
    return json.loads(output.read_bytes())


def _gcnsched(*arguments: str | Path) -> None:
    """Findings are expected; any other failure ends the check."""
    status = subprocess.run([*GCNSCHED, *arguments]).returncode
    if status not in (0, 1):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="holds FAMILY/NAME.GPU.bc")
    parser.add_argument("--old", default="llc-19")
    parser.add_argument("--new", default="llc-22")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the JSON files here")
    arguments = parser.parse_args()
    compilers = [arguments.old, arguments.new]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        comparison = our_comparison(compilers, arguments.corpus, arguments.jobs, folder)
    old, new = (all_remarks(llc, arguments.corpus, arguments.jobs) for llc in compilers)

    expected = {kernel for kernel in old.keys() & new.keys() if old[kernel] != new[kernel]}
    changes = [*comparison["hurt"], *comparison["helped"]]
    listed = {(change["module"], change["name"]) for change in changes}
    print(f"\n{len(new)} kernels; llc's remarks differ for {len(expected)}")
    print(f"compare lists {len(comparison['hurt'])} hurt and {len(comparison['helped'])} helped")
    stages = Counter(change["blame"]["stage"] for change in comparison["hurt"] if change["blame"])
    print("hurt, by stage:", ", ".join(f"{stage} {n}" for stage, n in stages.most_common()))
    for kernel in sorted(expected ^ listed):
        fault = "missed" if kernel in expected else "wrongly listed"
        print(f"{fault}: {' '.join(kernel)}: {old.get(kernel)} to {new.get(kernel)}")
    sys.exit(expected != listed or not expected)


if __name__ == "__main__":
    main()
