"""The LLVM builds that a worker offers. It names them itself; no submission can."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scheduler_core.errors import InputError
from worker.llvm.discovery import find_toolchain
from worker.llvm.program import find_program
from worker.llvm.toolchain import Toolchain
from worker.llvm.triton import Triton
from worker.llvm.watch import Watch
from worker.plugin.llc import plugin_in
from worker.service.store.records import Llvm

_log = logging.getLogger(__name__)


class AvailableToolchains:
    """The embedded LLVM, and each llc and Triton that is named.

    If no llc is named, it has the one on PATH, where there is one.
    """

    def __init__(self, llcs: Sequence[Path], tritons: Sequence[Path] = ()) -> None:
        found = [find_toolchain(None, verify=False)]
        found += [find_toolchain(llc, verify=True) for llc in llcs]
        if not llcs:
            with suppress(InputError):
                found.append(find_toolchain(None, verify=True))
        found += map(_open_triton, tritons)
        self.toolchains = list({toolchain.build: toolchain for toolchain in found}.values())
        self._watches = [Watch(each) for each in self.toolchains]

    def with_plugin(self) -> list[Toolchain]:
        """Builds it now, so that no shard waits for that."""
        able = []
        for toolchain in (each for each in self.toolchains if Llvm.of(each).is_llc):
            try:
                plugin_in(toolchain)
                able.append(toolchain)
            except InputError as error:
                _log.warning("%s can verify only through MIR: %s", toolchain.build, error)
        return able

    def check_unchanged(self) -> None:
        """Raises InputError unless each compiler is still the build that the worker announced."""
        for watch in self._watches:
            watch.check("start the worker again")


def _open_triton(python: Path) -> Triton:
    """Raises InputError."""
    triton = Triton(find_program(python))
    if not triton.description.resumes:
        cause = "its own LLVM can be used from Triton 3.7 on"
        raise InputError(f"{python} has Triton {triton.description.triton}, and {cause}")
    return triton
