"""What a run is asked to do."""

from pathlib import Path

from msgspec import Struct

from scheduler_core.options import Options, Strategy
from scheduler_core.results import Route
from submit.inputs.source import InputOptions
from submit.inputs.toolchains import Toolchains
from submit.measured.trace import Trace
from submit.run.collect import Destinations
from worker.llvm.toolchain import Toolchain
from worker.protocol import Job


class Request(Struct, frozen=True, kw_only=True):
    inputs: tuple[str | Path, ...]
    input_options: InputOptions = InputOptions()
    function: str | None = None  # a regular expression
    job: Job = Job()
    llc: Path | None = None
    route: Route | None = None  # by default the plug-in's, where that can be built
    jobs: int | None = None  # local runners; by default one for each core
    redis: str | None = None
    use_cache: bool = True
    cache_dir: Path | None = None
    shard_cost: int | None = None
    suite: str | None = None
    destinations: Destinations = Destinations()
    stored: tuple[str, ...] | None = None  # schedules to apply, in place of those of the builds
    trace: Trace | None = None  # in place of that of the input options

    @property
    def ships(self) -> bool:
        return bool(self.destinations.schedules or self.job.candidates) or self.stored is not None

    def toolchains(self, usual: Toolchain | None = None) -> Toolchains:
        return Toolchains.as_asked(self.job, self.input_options, self.llc, self.route, usual)


def default_strategies(emits_schedules: bool) -> tuple[Strategy, ...]:
    return ("best",) if emits_schedules else Options().strategies
