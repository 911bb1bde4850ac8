"""What the executor has settled for one module, before any of its tasks is planned."""

from typing import NamedTuple

from scheduler_core.results import Route
from worker.cache_entry import Cache


class Placement(NamedTuple):
    llvm_build: str = ""  # the toolchain of its tasks
    route: Route = "mir"
    cache: Cache | None = None  # the one that is filled where its tasks will run
