"""The errors that workers, runners and toolchains raise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:  # `--help` imports this file, and need not wait for msgspec
    from scheduler_core.results import Failure

# In a message, all that follows one of these is a compiler's own words or a part of its command.
# Pages and result files leave that out.
COMMAND_FAILED: Final = "its command failed"
CANNOT_RUN: Final = "cannot run its command"
NO_PLAN: Final = "did not plan a compile"


class ServiceError(Exception):
    """Redis or the workers behind it cannot be reached. The message is one line."""


class Outage(ServiceError):
    """Redis cannot serve us now, and may later."""


class Cancelled(Exception):
    """The caller withdrew the work while it ran."""


class WorkFailed(Exception):
    """Work on a shard stopped. `suspect` is the function in hand at the time, if known."""

    def __init__(self, cause: str, failure: Failure, suspect: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.failure: Failure = failure
        self.suspect = suspect


class LlvmError(WorkFailed):
    """An LLVM program refused its input, or crashed on it."""

    was_killed = False  # from outside, as by a system that is short of memory

    @property
    def recurs(self) -> bool:
        """Whether the input is the cause, so that another try would end in the same way."""
        return self.failure in ("llvm", "crash") and not self.was_killed


class LlvmParseError(LlvmError):
    """llc cannot read its input. `line` counts in the text that it was given."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause, "llvm")
        self.line = line


class RunnerDied(WorkFailed):
    """A child process crashed or passed a limit, or LLVM failed inside it."""
