"""A program that can load the plug-in, and the flags that make it do so."""

import re
import shutil
from pathlib import Path
from typing import Final, Literal, NamedTuple

from scheduler_core.errors import InputError
from worker.llvm.discovery import clang_behind
from worker.llvm.installation import tool_of
from worker.process.child_process import run_program

Kind = Literal["clang", "llc", "lld"]

_BANNERS: Final[dict[Kind, re.Pattern[str]]] = {
    "clang": re.compile(r"clang version ([0-9]+\.[0-9]+\.[0-9]+)"),
    "lld": re.compile(r"LLD ([0-9]+\.[0-9]+\.[0-9]+)"),
    "llc": re.compile(r"LLVM version ([0-9]+\.[0-9]+\.[0-9]+).*Registered Targets", re.DOTALL),
}
_REMARKS: Final = "-pass-remarks=gcnsched"


class Host(NamedTuple):
    kind: Kind
    program: Path
    version: str

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    def tool(self, name: str) -> Path:
        """Another program of the same LLVM."""
        return tool_of(self.program, name)

    def flags(self, plugin: Path, *, remarks: bool = False) -> list[str]:
        """The flags that load the plug-in.

        With `remarks`, each schedule that applies is reported.
        """
        if self.kind == "llc":
            return llc_flags(plugin, remarks=remarks)
        linker = [f"--load-pass-plugin={plugin}", *[f"-mllvm={_REMARKS}"] * remarks]
        if self.kind == "lld":
            return linker
        # With -fgpu-rdc, the device's linker makes the code. No one command needs all the flags.
        return [
            "--start-no-unused-arguments",
            f"-fpass-plugin={plugin}",
            "-Rremark-backend-plugin",
            *["-Rpass=gcnsched"] * remarks,
            *(word for flag in linker for word in ("-Xoffload-linker", flag)),
            "--end-no-unused-arguments",
        ]


def llc_flags(plugin: Path, *, remarks: bool) -> list[str]:
    return [f"-load={plugin}", *[_REMARKS] * remarks]


def find_host(name: str | Path) -> Host:
    """Finds a compiler by its path or on PATH. For a wrapper such as hipcc, the clang behind it."""
    found = shutil.which(name)
    if found is None:
        raise InputError(f"{name}: no such program")
    try:
        banner = run_program([found, "--version"]).stdout
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    for kind, pattern in _BANNERS.items():
        if version := pattern.search(banner):
            program = Path(found).absolute()
            program = clang_behind(program, banner) if kind == "clang" else program
            return Host(kind, program, version[1])
    raise InputError(f"{name}: not a clang, hipcc, llc or ld.lld, to judge by its --version")
