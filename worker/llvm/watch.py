"""Notices a toolchain that is rebuilt or replaced while it is in use."""

import time
from typing import Final

from scheduler_core.errors import InputError
from worker.llvm.discovery import open_locator
from worker.llvm.identity import stamp_of
from worker.llvm.toolchain import Toolchain

# A launcher may turn to another program with no change to a file that we know of.
_FULL_CHECK_SECONDS: Final = 30.0


class ToolchainChanged(InputError):
    """The compiler behind a name is no longer the build that it was."""


class Watch:
    """Without it, a new compiler would answer, and fill the cache, in the old one's name."""

    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain
        self._stamps = toolchain.stamps
        self._build = toolchain.build
        self._checked = time.monotonic()

    def has_changed(self) -> bool:
        """Usually this only asks for the times of a few files."""
        stamps = list(map(stamp_of, self.toolchain.files))
        is_recent = time.monotonic() - self._checked < _FULL_CHECK_SECONDS
        if not stamps or (stamps == self._stamps and is_recent):
            return False
        try:
            if open_locator(self.toolchain.locator).build != self._build:
                return True
        except InputError:
            return True
        self._stamps, self._checked = stamps, time.monotonic()
        return False

    def check(self, cure: str) -> None:
        """Raises ToolchainChanged if it has changed."""
        if self.has_changed():
            raise ToolchainChanged(f"{self.toolchain.llc} is no longer {self._build}; {cure}")
