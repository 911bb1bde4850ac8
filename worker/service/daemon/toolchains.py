"""The LLVM builds that a worker offers. It names them itself; no submission can."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from worker.llvm.discovery import find_toolchain, open_program
from worker.llvm.toolchain import Toolchain
from worker.plugin.llc import plugin_in

# A rebuilt shared library leaves the llc file as it was, and takes a subprocess to notice.
_FULL_CHECK_SECONDS: Final = 30.0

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
        self._builds = {each.llc: each.build for each in self.toolchains if each.llc}
        self._modified = self._read_modified()
        self._checked = time.monotonic()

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
        """Checks that each llc is still the build that the worker announced.

        Raises InputError: a new llc would answer, and fill the cache, in the old one's name.
        """
        modified = self._read_modified()
        if modified == self._modified and time.monotonic() - self._checked < _FULL_CHECK_SECONDS:
            return
        self._modified, self._checked = modified, time.monotonic()
        for llc, build in self._builds.items():
            if open_program(llc).build != build:
                raise InputError(f"{llc} is no longer {build}; start the worker again")

    def _read_modified(self) -> list[int]:
        try:
            return [llc.stat().st_ctime_ns for llc in self._builds]
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
