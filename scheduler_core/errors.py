"""The errors that the core raises."""

from typing import Literal

from scheduler_core.text import readable


class InputError(ValueError):
    """The input cannot be used. The message is one line and names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(readable(message))


class Unusable(InputError):
    """A sound file with nothing in it for us. Among other files that is a note, not an error."""


class Damaged(Unusable):
    """The same, but it may well have had functions, as a file that a full disk has left empty."""


class UnknownGpu(InputError):
    """A name that no LLVM up to 24 has."""


class MirError(InputError):
    """Machine IR that cannot be read; `line` counts from 1 in the whole file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


class SelfCheckError(Exception):
    """One of our own checks caught a bug of ours. `failure` is what the function's row says."""

    failure: Literal["check", "mismatch"] = "check"


class IllegalScheduleError(SelfCheckError):
    """A new order would change what the function computes."""


class PressureMismatchError(SelfCheckError):
    """PressureDiff and the full tracker disagree."""

    failure = "mismatch"
