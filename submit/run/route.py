"""Chooses, for each module, how our orders reach the allocator."""

from collections.abc import Callable
from functools import cached_property

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from submit.inputs.source import Source
from worker.plugin.build import NoHeaders
from worker.protocol import Job


class RouteChoice:
    """Picks the route of a run's orders into the compiler.

    The plug-in wherever it can be had. `require_plugin` raises InputError where it cannot.
    """

    def __init__(
        self,
        job: Job,
        require_plugin: Callable[[], object],
        warn: Callable[[str], None],
        wanted: Route | None = None,
    ) -> None:
        self._job = job
        self._require_plugin = require_plugin
        self._warn = warn
        self._wanted = wanted

    def of(self, source: Source) -> Route:
        """The route that a source takes.

        Triton compiles with an LLVM of its own, and takes our order only as MIR.
        """
        is_tritons = source.is_tritons and self._wanted is None
        return "mir" if source.kind == "mir" or is_tritons else self.for_ir

    @cached_property
    def for_ir(self) -> Route:
        if not self._job.verify or self._wanted == "mir":
            return "mir"
        if self._job.mfma_shadow and self._wanted is None:  # its code goes through MIR anyway
            return "mir"
        try:
            self._require_plugin()
        except InputError as error:
            if self._wanted:
                raise
            if not isinstance(error, NoHeaders):
                self._warn(f"{error}; verifying through MIR, as with --route mir")
            return "mir"
        return "plugin"
