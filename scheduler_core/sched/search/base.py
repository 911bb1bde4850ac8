"""What `best` needs of a search, whichever objective it has."""

from scheduler_core.mir.function import Function
from scheduler_core.results import Allocated
from scheduler_core.sched.schedule import FunctionSchedule


class Search:
    def __init__(self, best: FunctionSchedule) -> None:
        self.best = best  # by forecast at first, and then by what llc reports
        self.figures: Allocated | None = None  # of `best`, once llc has allocated it

    def seed(self, theirs: Function, figures: Allocated) -> None:
        """Offers LLVM's own schedule and its figures, before the first candidate is asked for."""

    def candidate(self) -> FunctionSchedule | None:
        """The schedule to compile next, or None once the search has ended."""
        raise NotImplementedError

    def report(self, figures: Allocated) -> None:
        """What llc made of the latest candidate."""
        raise NotImplementedError
