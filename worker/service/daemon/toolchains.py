"""The LLVM builds that a worker offers. It names them itself; no submission can."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scheduler_core.errors import InputError
from worker.llvm.discovery import find_toolchain
from worker.llvm.toolchain import Toolchain
from worker.llvm.watch import Watch
from worker.plugin.llc import plugin_in

_log = logging.getLogger(__name__)


class AvailableToolchains:
    """The embedded LLVM, and each llc named; if none is, the one on PATH, where there is one."""

    def __init__(self, llcs: Sequence[Path]) -> None:
        found = [find_toolchain(None, verify=False)]
        found += [find_toolchain(llc, verify=True) for llc in llcs]
        if not llcs:
            with suppress(InputError):
                found.append(find_toolchain(None, verify=True))
        self.toolchains = list({toolchain.build: toolchain for toolchain in found}.values())
        self._watches = [Watch(each) for each in self.toolchains]

    def with_plugin(self) -> list[Toolchain]:
        """Builds it now, so that no shard waits for that."""
        able = []
        for toolchain in filter(lambda each: each.llc, self.toolchains):
            try:
                plugin_in(toolchain)
                able.append(toolchain)
            except InputError as error:
                _log.warning("%s can verify only through MIR: %s", toolchain.build, error)
        return able

    def check_unchanged(self) -> None:
        """Checks that each llc is still the build that the worker announced. Raises InputError."""
        for watch in self._watches:
            watch.check("start the worker again")
