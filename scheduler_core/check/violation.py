"""How the checks report what they find."""

from mypy_extensions import i64

from scheduler_core.errors import IllegalScheduleError
from scheduler_core.mir.function import Function


def violation(function: Function, instruction: i64, cause: str) -> IllegalScheduleError:
    return IllegalScheduleError(
        f"illegal schedule of {function.name}: '{function.line(instruction)}' {cause}"
    )
