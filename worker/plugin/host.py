"""The flags with which each of LLVM's programs loads the plug-in."""

from pathlib import Path
from typing import Final

from worker.llvm.launchers import Kind

_REMARKS: Final = "-pass-remarks=gcnsched"


def loading_flags(kind: Kind, plugin: Path, *, remarks: bool, links: bool = True) -> list[str]:
    """With `remarks`, each schedule that applies is reported.

    With `links`, a clang has its linker load the plug-in too.
    """
    if kind == "llc":
        return [f"-load={plugin}", *[_REMARKS] * remarks]
    linker = [f"--load-pass-plugin={plugin}", *[f"-mllvm={_REMARKS}"] * remarks]
    if kind == "lld":
        return linker
    # With -fgpu-rdc, the device's linker makes the code. No one command needs all the flags.
    return [
        "--start-no-unused-arguments",
        f"-fpass-plugin={plugin}",
        "-Rremark-backend-plugin",
        *["-Rpass=gcnsched"] * remarks,
        *(word for flag in linker if links for word in ("-Xoffload-linker", flag)),
        "--end-no-unused-arguments",
    ]
