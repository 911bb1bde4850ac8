"""The plug-in for a toolchain that compiles."""

from pathlib import Path
from typing import NamedTuple

from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.build import NoHeaders, plugin_for
from worker.plugin.host import loading_flags


class LlcPlugin(NamedTuple):
    llc: Llc
    library: Path
    hands_over: bool  # its LLVM lets it add passes, so that one compile gives several stages

    def flags(self) -> list[str]:
        return loading_flags("llc", self.library, remarks=True)


_known: dict[Toolchain, LlcPlugin] = {}


def plugin_in(toolchain: Toolchain) -> LlcPlugin:
    """Builds it if need be, and again if its folder has been removed. Raises InputError."""
    if not isinstance(toolchain, Llc):
        raise NoHeaders("the plug-in needs an llc; install llvm-22 and llvm-22-dev")
    if toolchain not in _known or is_plugin_gone(toolchain):
        _known.pop(toolchain, None)
        library = plugin_for(toolchain.program)
        _known[toolchain] = LlcPlugin(
            toolchain, library, b"gcnsched-mir-after" in library.read_bytes()
        )
    return _known[toolchain]


def is_plugin_gone(toolchain: Toolchain) -> bool:
    """Whether it was there when this process last asked for it, and is no longer."""
    return toolchain in _known and not _known[toolchain].library.exists()
