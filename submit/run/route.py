"""Chooses, for each module, how our orders reach the allocator."""

from collections.abc import Callable
from functools import cache

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from submit.inputs.source import Source
from worker.llvm.toolchain import Toolchain
from worker.plugin.build import NoHeaders
from worker.protocol import Job


class RouteChoice:
    """Picks the route of a run's orders into the compiler.

    The plug-in wherever it can be had. `require_plugin` raises InputError where it cannot.
    """

    def __init__(
        self,
        job: Job,
        require_plugin: Callable[[Toolchain], object],
        warn: Callable[[str], None],
        wanted: Route | None = None,
        *,
        ships: bool = False,
    ) -> None:
        """A run that `ships` reads or writes a schedule file, and so must have the plug-in."""
        self._ships = ships
        self._job = job
        self._require_plugin = require_plugin
        self._warn = warn
        self._wanted = wanted
        self.for_ir: Callable[[Toolchain], Route] = cache(self._choose)

    def of(self, source: Source) -> Route:
        """Triton compiles with an LLVM of its own, which cannot load the plug-in."""
        if source.target.triton:
            return "triton"
        is_tritons = source.is_tritons and self._wanted != "plugin"
        return "mir" if source.kind == "mir" or is_tritons else self.for_ir(source.toolchain)

    def _choose(self, toolchain: Toolchain) -> Route:
        if not self._job.verify or self._wanted == "mir":
            return "mir"
        if self._job.mfma_shadow and not (
            self._wanted or self._ships
        ):  # its code goes through MIR anyway
            return "mir"
        try:
            self._require_plugin(toolchain)
        except InputError as error:
            if self._wanted or self._ships:
                raise
            if not toolchain.reads_mir:
                self._warn(f"our schedules have only estimates, since {error}")
            elif not isinstance(error, NoHeaders):
                self._warn(f"{error}; verifying through MIR, as with --route mir")
            return "mir"
        return "plugin"
