"""The plug-in for a run's own llc."""

import functools
from pathlib import Path
from typing import NamedTuple

from worker.llvm.toolchain import Llc, Toolchain
from worker.plugin.build import NoHeaders, plugin_for
from worker.plugin.host import Host


class LlcPlugin(NamedTuple):
    llc: Llc
    host: Host
    library: Path


@functools.cache
def plugin_in(toolchain: Toolchain) -> LlcPlugin:
    """Builds it if need be. Raises InputError."""
    if not isinstance(toolchain, Llc):
        raise NoHeaders("the plug-in needs an llc; install llvm-22 and llvm-22-dev")
    host = Host("llc", toolchain.llc, toolchain.version)
    return LlcPlugin(toolchain, host, plugin_for(host))
