"""Has ROCm's own LLVM select instructions, and schedules all the MIR that it makes.

    python -m tools.conformance.rocm_library librocmllvm.so INPUT...

The library is in AMD's wheel rocm-llvm-python. Its C API cannot resume MIR, so this stops after
our legality check.
"""

import ctypes
import json
import re
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

import click

from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.source import InputOptions, Source
from tools.harness.driver import GCNSCHED
from worker.llvm.toolchain import Embedded

# Its LLVM is from before these were added.
_NEWER: Final = re.compile(r"^target datalayout.*| nocreateundeforpoison|, target_mem\d: \w+", re.M)
_AGGRESSIVE, _PIC = 3, 2


class Library:
    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path.absolute()))
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
            self._call(f"InitializeAMDGPU{part}")
        words = (ctypes.c_char_p * 2)(b"rocm", b"-stop-before=machine-scheduler")
        self._call("ParseCommandLineOptions", 2, words, None)

    def lower(self, text: str, mcpu: str) -> bytes:
        """Raises ValueError."""
        module, target, output = (ctypes.c_void_p() for _ in range(3))
        error, triple = ctypes.c_char_p(), b"amdgcn-amd-amdhsa"
        self._call("GetTargetFromTriple", triple, ctypes.byref(target), ctypes.byref(error))
        options = mcpu.encode(), b"", _AGGRESSIVE, _PIC, 0
        machine = self._call("CreateTargetMachine", target, triple, *options)
        layout = self._call(
            "CopyStringRepOfTargetData", self._call("CreateTargetDataLayout", machine)
        )
        data = (
            b'target datalayout = "%s"\n' % ctypes.string_at(layout) + _NEWER.sub("", text).encode()
        )
        buffer = self._call("CreateMemoryBufferWithMemoryRangeCopy", data, len(data), b"input")
        context = self._call("ContextCreate")
        self._call("ParseIRInContext", context, buffer, ctypes.byref(module), ctypes.byref(error))
        if not module:
            raise ValueError(error.value)
        places = ctypes.byref(error), ctypes.byref(output)
        self._call("TargetMachineEmitToMemoryBuffer", machine, module, 0, *places)
        size = self._call("GetBufferSize", output).value or 0
        return ctypes.string_at(self._call("GetBufferStart", output), size)

    def _call(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        function = getattr(self._library, f"LLVM{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))


@click.command(help=__doc__)
@click.argument("library", type=Path)
@click.argument("inputs", nargs=-1, required=True)
def main(library: Path, inputs: tuple[str, ...]) -> None:
    rocm = Library(library)
    with closing(Embedded()) as ours, TemporaryDirectory() as folder:
        sources = load_sources(
            inputs, InputOptions(), toolchains=Toolchains.only(ours), problems=Problems()
        )
        for number, source in enumerate(sources):
            assert isinstance(source, Source)
            Path(folder, f"{number}.mir").write_bytes(rocm.lower(source.text, source.mcpu))
        how = "--strategy=max-occupancy,max-ilp,iterative-minreg", "--expensive-checks", "--json=-"
        done = subprocess.run([*GCNSCHED, "submit", folder, *how], capture_output=True, check=False)
    rows = json.loads(done.stdout)["functions"]
    unknown = sum(row["regions"]["unknown_opcodes"] for row in rows if row["regions"])
    statuses = dict(Counter(row["status"] for row in rows))
    print(f"{number + 1} modules; rows: {statuses}; instructions not in the tables: {unknown}")
    raise SystemExit(done.returncode or unknown > 0)


if __name__ == "__main__":
    main()
