"""The errors that the core raises."""


class InputError(ValueError):
    """The input cannot be used. The message is one line and names the cause."""


class MirError(InputError):
    """Machine IR that cannot be read; `line` counts from 1 in the whole file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


class IllegalScheduleError(Exception):
    """A new order would change what the function computes. Always a bug of ours."""


class PressureMismatchError(Exception):
    """PressureDiff and the full tracker disagree. Always a bug of ours."""
